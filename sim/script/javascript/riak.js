// Riak's built-in functions. Their oddities are Riak's, and jobs depend on them.
var Riak = {
  getClassName(value) {
    return value && value.constructor ? value.constructor.name || undefined : undefined;
  },

  // Throws on null, as Riak's does.
  filterNotFound: (values) => values.filter((v) => typeof v !== "object" || v.not_found === undefined),

  mapValues: (object) => (object.not_found ? [object] : [].concat(object.values[0].data)),

  mapValuesJson: (object) =>
    object.not_found ? [object] : Riak.mapValues(object).map((text) => JSON.parse(text)),

  mapByFields(object, keyData, wanted) {
    if (object.not_found) return [];
    const [record] = Riak.mapValuesJson(object);
    return Object.keys(wanted ?? {}).every((name) => record[name] == wanted[name]) ? [record] : [];
  },

  reduceSum(values) {
    const found = Riak.filterNotFound(values);
    return [found.length ? found.reduce((sum, v) => sum + v) : 0];
  },

  reduceMin: (values) => (values.length ? [values.reduce((a, b) => (a < b ? a : b))] : []),

  reduceMax: (values) => (values.length ? [values.reduce((a, b) => (a > b ? a : b))] : []),

  // `order` is a comparator or its source. Anything else, such as "none", sorts as strings.
  reduceSort(values, order) {
    try {
      return values.sort(typeof order === "string" ? Function("return " + order.trim())() : order);
    } catch {
      return values.sort();
    }
  },

  reduceNumericSort: (values) => values.sort(RiakHelper.numericSorter),

  // One fewer than asked for.
  reduceLimit: (values, limit) => values.slice(0, limit - 1),

  reduceSlice: (values, range) => (range[1] > values.length ? values : values.slice(range[0], range[1])),
};

var RiakHelper = { numericSorter: (a, b) => a - b };
