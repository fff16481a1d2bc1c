// Replaces Date with one that reads the simulated clock, `now`, and whose local time is UTC.
(function (now) {
  const Native = Date;
  const proto = Native.prototype;
  const nativeParse = Native.parse;
  const iso = /^(?:[+-]\d{6}|\d{4})(?:-\d\d){0,2}(?:T\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?)?(Z|[+-]\d\d:?\d\d)?$/;

  // QuickJS reads a time without a zone as local. A zone in the text overrides the prefix.
  function parse(value) {
    const text = String(value);
    const match = iso.exec(text);
    return nativeParse(!match ? "UTC " + text : match[1] ? text : text + "Z");
  }

  function time(args) {
    if (args.length === 0) return now();
    if (args.length > 1) return Native.UTC(...args);
    const [value] = args;
    if (value instanceof Native) return value.getTime();
    const primitive = Object(value) === value ? value.valueOf() : value;
    const isText = typeof primitive === "string" || Object(primitive) === primitive;
    return isText ? parse(primitive) : primitive;
  }

  const Simulated = function Date(...args) {
    return new.target ? Reflect.construct(Native, [time(args)], new.target) : String(new Native(now()));
  };
  Simulated.prototype = proto;
  proto.constructor = globalThis.Date = Object.assign(Simulated, { now, parse, UTC: Native.UTC });

  for (const field of ["FullYear", "Month", "Date", "Hours", "Minutes", "Seconds", "Milliseconds"]) {
    proto["get" + field] = proto["getUTC" + field];
    proto["set" + field] = proto["setUTC" + field];
  }
  proto.getDay = proto.getUTCDay;
  proto.getTimezoneOffset = function () { return isNaN(this) ? NaN : 0; };
  proto.getYear = function () { return this.getUTCFullYear() - 1900; };
  proto.setYear = function (year) { return this.setUTCFullYear(year >= 0 && year < 100 ? +year + 1900 : year); };

  // Each layout rearranges the parts of "Thu, 01 Jan 1970 00:00:00 GMT".
  const layouts = {
    toString: "$1 $3 $2 $4 $5 GMT+0000 (UTC)",
    toDateString: "$1 $3 $2 $4",
    toTimeString: "$5 GMT+0000 (UTC)",
    toLocaleString: "$1 $3 $2 $5 $4",
    toLocaleDateString: "$1 $3 $2 $4",
    toLocaleTimeString: "$5",
  };
  for (const name in layouts) {
    proto[name] = function () {
      return this.toUTCString().replace(/^(\w+), (\d+) (\w+) (\S+) (\S+) GMT$/, layouts[name]);
    };
  }
})
