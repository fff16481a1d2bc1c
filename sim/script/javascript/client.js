// Gives a client's context `console`, and gives back what its turns need.
(function (client, print) {
  "use strict";
  const plain = (_, it) => (it instanceof Set || it instanceof Map ? [...it] : typeof it === "bigint" ? `${it}` : it);
  function shown(it) {
    try {
      return typeof it === "object" && !(it instanceof Error) ? JSON.stringify(it, plain) : String(it);
    } catch {
      return "[object]"; // Such as a cycle. Printing must not fail a turn.
    }
  }
  const log = (...parts) => print(parts.map(shown).join(" "));
  globalThis.console = { log, info: log, warn: log, error: log, debug: log };

  // A promise that never settles is most likely the last that the script made itself.
  let executor;
  globalThis.Promise = new Proxy(Promise, {
    construct(native, args, target) {
      if (args[0]?.fileName) executor = args[0];
      return Reflect.construct(native, args, target);
    },
  });

  // Turns that overlap share the client and whatever is kept on it, but for `turn`.
  const settle = async (result) => result;
  return {
    begin(work, turn, overlaps) {
      if (!overlaps) [client.turn, executor] = [turn];
      const result = work(overlaps ? new Proxy(client, { get: (_, key) => (key === "turn" ? turn : client[key]) }) : client);
      return result instanceof Promise ? result : settle(result);
    },
    suspect: () => executor,
    // An error that has no trace gets one where it is thrown, which is at the script's `await`.
    refusal(message) {
      const own = Error.prepareStackTrace;
      Error.prepareStackTrace = () => {};
      const error = new Error(message);
      Error.prepareStackTrace = own;
      return error;
    },
  };
})
