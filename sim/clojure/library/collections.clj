;; Vectors, maps and sets, with clojure.set and clojure.walk.

(defn into ([] []) ([to] to) ([to from] (into* to from)) ([to xform from] (into* to (sequence xform from))))
(defn set [coll] (into* #{} coll))
(def array-map hash-map)
(defn sorted-map [& kvs] (into* (sorted-map*) (apply hash-map kvs)))
(defn sorted-map-by [order & kvs] (into* (sorted-map* order) (apply hash-map kvs)))
(defn sorted-set [& xs] (into* (sorted-set*) xs))
(defn sorted-set-by [order & xs] (into* (sorted-set* order) xs))
(defn list* ([coll] (seq coll)) ([x & more] (cons x (apply list* more))))
(defn peek [coll] (if (vector? coll) (get coll (dec (count coll))) (first coll)))
(defn subvec ([v start] (subvec v start (count v))) ([v start end] (mapv v (range start end))))
(defn empty? [coll] (if (is* coll :vector :map :set) (== (count coll) 0) (not (seq coll))))
(defn not-empty [coll] (when-not (empty? coll) coll))

(def transient identity)
(def persistent! identity)
(def assoc! assoc)
(def dissoc! dissoc)
(def conj! conj)
(def disj! disj)
(def pop! pop)

(def key first)
(def val second)
(defn keys [m] (seq (map first m)))
(defn vals [m] (seq (map second m)))
(def .get get)
(def .containsKey contains?)
(defn find [m k] (when (contains? m k) [k (get m k)]))
(defn get-in
  ([m ks] (reduce get m ks))
  ([m ks default] (reduce #(if (contains? %1 %2) (get %1 %2) (reduced default)) m ks)))
(defn assoc-in [m [k & ks] v] (assoc m k (if ks (assoc-in (get m k) ks v) v)))
(defn update
  ([m k f] (assoc m k (f (get m k))))
  ([m k f x] (assoc m k (f (get m k) x)))
  ([m k f x & more] (assoc m k (apply f (get m k) x more))))
(defn update-in [m ks f & args] (assoc-in m ks (apply f (get-in m ks) args)))
(defn update-vals [m f] (into* {} (map (fn [[k v]] [k (f v)]) m)))
(defn update-keys [m f] (into* {} (map (fn [[k v]] [(f k) v]) m)))
(defn select-keys [m ks] (into* {} (map #(find m %) ks)))
(defn zipmap [ks vs] (into* {} (map vector ks vs)))
(defn merge [& maps] (reduce #(if %1 (conj %1 %2) %2) nil maps))
(defn merge-with [f & maps]
  (let [add (fn [m [k v]] (assoc m k (if (contains? m k) (f (get m k) v) v)))]
    (reduce #(if %1 (reduce add %1 %2) %2) nil maps)))
(defn reduce-kv [f start coll]
  (reduce (fn [total [k v]] (f total k v)) start (if (vector? coll) (map-indexed vector coll) coll)))
(defn frequencies [coll] (reduce #(assoc %1 %2 (inc (get %1 %2 0))) {} coll))
(defn group-by [f coll] (reduce #(let [k (f %2)] (assoc %1 k (conj (get %1 k []) %2))) {} coll))

(defn set/union [& sets] (reduce #(if %1 (into* %1 %2) %2) (if sets (first sets) #{}) (rest sets)))
(defn set/select [pred s] (into* (empty s) (filter pred s)))
(defn set/intersection [s & more] (reduce (fn [a b] (set/select #(contains? b %) a)) s more))
(defn set/difference [s & more] (reduce disj s (chain* more)))
(defn set/subset? [a b] (every? #(contains? b %) a))
(defn set/superset? [a b] (set/subset? b a))
(defn set/map-invert [m] (zipmap (vals m) (keys m)))
(defn set/rename-keys [m names]
  (into* (apply dissoc m (keys names)) (for [[old new] names :when (contains? m old)] [new (get m old)])))
(defn set/rename [rows names] (set (map #(set/rename-keys % names) rows)))
(defn set/join [left right]
  (let [shared (filter #(contains? (first right) %) (keys (first left)))
        partners (set/index right shared)]
    (set (for [row left other (get partners (select-keys row shared))] (merge row other)))))
(defn set/project [rows ks] (set (map #(select-keys % ks) rows)))
(defn set/index [rows ks] (update-vals (group-by #(select-keys % ks) rows) set))

(defn walk/walk [inner outer x]
  (outer (cond (seq? x) (doall (map inner x)) (coll? x) (into* (empty x) (map inner x)) :else x)))
(defn walk/postwalk [f x] (walk/walk #(walk/postwalk f %) f x))
(defn walk/prewalk [f x] (walk/walk #(walk/prewalk f %) identity (f x)))
(defn walk-keys* [pred f x] (walk/postwalk (fn [m] (if (map? m) (update-keys m #(if (pred %) (f %) %)) m)) x))
(defn walk/keywordize-keys [x] (walk-keys* string? keyword x))
(defn walk/stringify-keys [x] (walk-keys* keyword? name x))
