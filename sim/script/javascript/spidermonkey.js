// What jobs of Riak's day used of SpiderMonkey 1.8. Each part slows the engine or shows through
// to other code, so it is installed only once a script is seen to need it.
({
  // `for each (x in object)` has become `for (x of object)`.
  forEach() {
    const value = function () { return Object.values(this).values(); };
    Object.defineProperty(Object.prototype, Symbol.iterator, { value, writable: true, configurable: true });
  },

  // `test`, `match` and `replace` all call `exec`.
  lastMatch() {
    if ("lastMatch" in RegExp) return;
    const exec = RegExp.prototype.exec;
    let last = exec.call(/(?:)/, "");
    RegExp.prototype.exec = function (text) {
      const found = exec.call(this, text);
      last = found ?? last;
      return found;
    };
    const define = (name, get) => Object.defineProperty(RegExp, name, { get });
    for (let group = 1; group <= 9; group++) define("$" + group, () => last[group] ?? "");
    define("lastMatch", () => last[0]);
    define("leftContext", () => last.input.slice(0, last.index));
    define("rightContext", () => last.input.slice(last.index + last[0].length));
  },

  generics() {
    for (const name of Object.getOwnPropertyNames(Array.prototype)) {
      const method = Array.prototype[name];
      if (!(name in Array)) Array[name] = (list, ...args) => method.apply(list, args);
    }
  },
})
