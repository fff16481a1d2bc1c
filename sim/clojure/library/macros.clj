;; Macros as rewriting rules, one a line: a pattern, then what replaces it. The first that fits wins.
;; ?x takes one form and ??xs all that remain; x# is a new name; any other symbol is clojure.core's.

(comment ??forms) nil
(defn ?name ??more) (def ?name (fn ?name ??more))
(defn- ??more) (defn ??more)
(defonce ??more) (def ??more)
(declare) nil
(declare ?name ??more) (do (def ?name nil) (declare ??more))
(.. ?x) ?x
(.. ?x ?member ??more) (.. (. ?x ?member) ??more)
(lazy-seq ??body) (lazy-seq* (fn [] ??body))
(lazy-cat) ()
(lazy-cat ?coll ??more) (concat (lazy-seq ?coll) (lazy-seq (lazy-cat ??more)))
(assert ?test) (assert ?test (pr-str (quote ?test)))
(assert ?test ?message) (when-not ?test (throw (exception* "AssertionError" (str "Assert failed: " ?message) nil)))

(when ?test ??body) (if ?test (do ??body))
(when-not ?test ??body) (if ?test nil (do ??body))
(if-not ?test ??branches) (if (not ?test) ??branches)
(and) true
(and ?x) ?x
(and ?x ??more) (let [x# ?x] (if x# (and ??more) x#))
(or) nil
(or ?x) ?x
(or ?x ??more) (let [x# ?x] (if x# x# (or ??more)))
(if-let [?name ?x] ?then ??else) (let [x# ?x] (if x# (let [?name x#] ?then) ??else))
(if-some [?name ?x] ?then ??else) (let [x# ?x] (if-not (nil? x#) (let [?name x#] ?then) ??else))
(when-let ?binding ??body) (if-let ?binding (do ??body))
(when-some ?binding ??body) (if-some ?binding (do ??body))
(when-first [?name ?coll] ??body) (when-let [[?name] (seq ?coll)] ??body)

(cond) nil
(cond ?test ?then ??more) (if ?test ?then (cond ??more))
(condp ?pred ?x ??clauses) (let [pred# ?pred x# ?x] (condp* pred# x# ??clauses))
(condp* ?pred ?x) (no-clause* ?x)
(condp* ?pred ?x ?default) ?default
(condp* ?pred ?x ?test :>> ?f ??more) (if-let [found# (?pred ?test ?x)] (?f found#) (condp* ?pred ?x ??more))
(condp* ?pred ?x ?test ?then ??more) (if (?pred ?test ?x) ?then (condp* ?pred ?x ??more))
(case ?x ??clauses) (let [x# ?x] (case* x# ??clauses))
(case* ?x) (no-clause* ?x)
(case* ?x ?default) ?default
(case* ?x (??keys) ?then ??more) (if (contains? (quote #{??keys}) ?x) ?then (case* ?x ??more))
(case* ?x ?key ?then ??more) (if (= (quote ?key) ?x) ?then (case* ?x ??more))

(-> ?x) ?x
(-> ?x (?f ??args) ??more) (-> (?f ?x ??args) ??more)
(-> ?x ?f ??more) (-> (?f ?x) ??more)
(->> ?x) ?x
(->> ?x (?f ??args) ??more) (->> (?f ??args ?x) ??more)
(->> ?x ?f ??more) (->> (?f ?x) ??more)
(as-> ?x ?name) ?x
(as-> ?x ?name ?step ??more) (let [?name ?x] (as-> ?step ?name ??more))
(some-> ?x) ?x
(some-> ?x ?step ??more) (when-some [x# ?x] (some-> (-> x# ?step) ??more))
(some->> ?x) ?x
(some->> ?x ?step ??more) (when-some [x# ?x] (some->> (->> x# ?step) ??more))
(cond-> ?x) ?x
(cond-> ?x ?test ?step ??more) (let [x# ?x] (cond-> (if ?test (-> x# ?step) x#) ??more))
(cond->> ?x) ?x
(cond->> ?x ?test ?step ??more) (let [x# ?x] (cond->> (if ?test (->> x# ?step) x#) ??more))
(doto ?x) ?x
(doto ?x ?step ??more) (let [x# ?x] (-> x# ?step) (doto x# ??more))

;; For each item, for* gives a collection of results, or false once a :while has failed.
(for [?name ?coll] ?body) (map (fn [?name] ?body) ?coll)
(for [?name ?coll ??more] ?body) (chain* (take-while identity (map (fn [?name] (for* [??more] ?body)) ?coll)))
(for* [] ?body) [?body]
(for* [:when ?test ??more] ?body) (if ?test (for* [??more] ?body) [])
(for* [:while ?test ??more] ?body) (if ?test (for* [??more] ?body) false)
(for* [:let ?bindings ??more] ?body) (let ?bindings (for* [??more] ?body))
(for* ?clauses ?body) (for ?clauses ?body)
(doseq ?clauses ??body) (dorun (for ?clauses (do ??body)))
(dotimes [?name ?n] ??body) (let [n# ?n] (loop [?name 0] (when (< ?name n#) ??body (recur (inc ?name)))))
(while ?test ??body) (loop [] (when ?test ??body (recur)))

;; Without their collection, these functions make transducers.
(map ?f) (transducer* map ?f)
(map-indexed ?f) (transducer* map-indexed ?f)
(mapcat ?f) (transducer* mapcat ?f)
(filter ?f) (transducer* filter ?f)
(remove ?f) (transducer* remove ?f)
(keep ?f) (transducer* keep ?f)
(keep-indexed ?f) (transducer* keep-indexed ?f)
(take ?n) (transducer* take ?n)
(take-while ?f) (transducer* take-while ?f)
(take-nth ?n) (transducer* take-nth ?n)
(drop ?n) (transducer* drop ?n)
(drop-while ?f) (transducer* drop-while ?f)
(interpose ?x) (transducer* interpose ?x)
(partition-all ?n) (transducer* partition-all ?n)
(partition-by ?f) (transducer* partition-by ?f)
(distinct) (transducer* distinct)
(dedupe) (transducer* dedupe)
