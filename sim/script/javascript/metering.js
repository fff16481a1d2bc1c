// QuickJS counts a call of a built-in function as one step, however long it takes, and looks at
// the limits only every 10,000 steps. These wrappers call `spend(steps)`, which looks at once.
(function (spend) {
  "use strict";
  const apply = Reflect.apply;

  function wrap(owner, names, steps) {
    for (const name of names.split(" ")) {
      const native = owner[name];
      owner[name] = function (...args) {
        const cost = steps(this, args[0]);
        if (cost >= 0) spend(cost);
        return apply(native, this, args);
      };
    }
  }

  // The cost of these is known in advance.
  wrap(Array.prototype, "join", (array) => array?.length);
  wrap(String.prototype, "repeat padStart padEnd", () => 0);
  wrap(JSON, "parse", (_, text) => 10 + (text?.length ?? 0) / 4);
  wrap(JSON, "stringify", () => 20);

  // These may stop early, so they cost nothing, but on long input they heed the watchdog.
  const ifLong = (input) => (input?.length > 10000 ? 0 : -1);
  wrap(Array.prototype, "sort reverse indexOf lastIndexOf includes slice splice concat fill", ifLong);
  wrap(String.prototype, "toUpperCase toLowerCase indexOf lastIndexOf includes split replace match", ifLong);
})
