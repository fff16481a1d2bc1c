;; Sequences.

(defn ffirst [coll] (first (first coll)))
(defn nfirst [coll] (next (first coll)))
(defn nnext [coll] (next (next coll)))
(def fnext second)
(defn last [coll] (if (vector? coll) (peek coll) (reduce (fn [_ x] x) nil coll)))
(defn butlast [coll] (seq (drop-last coll)))
(defn nthrest [coll n] (if (and (> n 0) (seq coll)) (recur (rest coll) (dec n)) coll))
(defn nthnext [coll n] (seq (nthrest coll n)))
(defn reverse [coll] (into* () coll))
(defn rseq [coll] (seq (reverse coll)))
(defn doall [coll] (count coll) coll)
(defn dorun [coll] (count coll) nil)
(defn run! [f coll] (dorun (map f coll)))
(defn some [pred coll] (reduce #(when-let [found (pred %2)] (reduced found)) nil coll))
(defn every? [pred coll] (reduce #(if (pred %2) true (reduced false)) true coll))
(defn not-any? [pred coll] (not (some pred coll)))
(defn not-every? [pred coll] (not (every? pred coll)))

(defn iterate [f x] (cons x (lazy-seq (iterate f (f x)))))
(defn repeat ([x] (map (fn [_] x) (range))) ([n x] (take n (repeat x))))
(defn replicate [n x] (repeat n x))
(defn repeatedly ([f] (map (fn [_] (f)) (range))) ([n f] (take n (repeatedly f))))
(defn cycle [coll] (lazy-seq (when (seq coll) (chain* (repeat coll)))))

(defn mapv [f & colls] (vec (apply map f colls)))
(def pmap map)
(defn filterv [pred coll] (vec (filter pred coll)))
(defn mapcat [f & colls] (chain* (apply map f colls)))
(defn map-indexed [f coll] (map f (range) coll))
(defn remove [pred coll] (filter #(not (pred %)) coll))
(defn keep [f coll] (remove nil? (map f coll)))
(defn keep-indexed [f coll] (remove nil? (map f (range) coll)))
(defn replace [table coll] ((if (vector? coll) mapv map) #(get table % %) coll))
(defn reductions
  ([f coll] (lazy-seq (if-let [[x & more] (seq coll)] (reductions f x more) [(f)])))
  ([f total coll]
   (if (reduced? total)
     (list @total)
     (cons total (lazy-seq (when-let [s (seq coll)] (reductions f (f total (first s)) (rest s))))))))

(defn drop [n coll] (lazy-seq (nthrest coll n)))
(defn take-while [pred coll]
  (lazy-seq (when-let [s (seq coll)] (when (pred (first s)) (cons (first s) (take-while pred (rest s)))))))
(defn drop-while [pred coll] (lazy-seq (loop [s (seq coll)] (if (and s (pred (first s))) (recur (next s)) s))))
(defn take-last [n coll] (seq (drop (- (count coll) n) coll)))
(defn drop-last ([coll] (drop-last 1 coll)) ([n coll] (map (fn [x _] x) coll (drop n coll))))
(defn take-nth [n coll] (map first (partition-all 1 n coll)))
(defn split-at [n coll] [(take n coll) (drop n coll)])
(defn split-with [pred coll] [(take-while pred coll) (drop-while pred coll)])
(defn partition-all
  ([n coll] (partition-all n n coll))
  ([n step coll] (lazy-seq (when-let [s (seq coll)] (cons (take n s) (partition-all n step (nthrest s step)))))))
(defn partition
  ([n coll] (partition n n coll))
  ([n step coll] (take-while #(== (count %) n) (partition-all n step coll)))
  ([n step pad coll]
   (lazy-seq
     (let [part (take n coll)]
       (cond (empty? part) nil
             (== (count part) n) (cons part (partition n step pad (nthrest coll step)))
             :else [(take n (concat part pad))])))))
(defn partition-by [f coll]
  (lazy-seq
    (when-let [[x & more] (seq coll)]
      (let [mark (f x)
            run (take-while #(= mark (f %)) more)]
        (cons (cons x run) (lazy-seq (partition-by f (nthrest more (count run)))))))))

(defn interleave [& colls] (if colls (apply mapcat vector colls) ()))
(defn interpose [separator coll] (drop 1 (interleave (repeat separator) coll)))
(defn dedupe [coll] (map first (partition-by identity coll)))
(defn distinct [coll]
  (let [seen (atom #{})]
    (filter #(when-not (contains? @seen %) (reset! seen (conj @seen %))) coll)))
(defn distinct? [& xs] (== (count xs) (count (set xs))))
(defn tree-seq [branch? children root]
  (lazy-seq (cons root (when (branch? root) (mapcat #(tree-seq branch? children %) (children root))))))
(defn flatten [x] (if (sequential? x) (chain* (map #(if (sequential? %) (flatten %) [%]) x)) ()))
(defn sort ([coll] (sort* identity compare coll)) ([order coll] (sort* identity order coll)))
(defn sort-by ([f coll] (sort* f compare coll)) ([f order coll] (sort* f order coll)))
(defn shuffle [coll] (vec (sort-by (fn [_] (rand*)) coll)))
(defn rand-nth [coll] (nth coll (rand-int (count coll))))

;; Here a transducer takes the rest of a pipeline, as a function of a sequence, and puts its own
;; step in front. So comp orders them as it does Clojure's.
(defn eduction [& args] (sequence (apply comp (butlast args)) (last args)))
(defn transducer* [step & args] (fn [then] (fn [coll] (then (apply step (concat args [coll]))))))
(def cat (transducer* chain*))
(defn sequence ([coll] (lazy-seq coll)) ([xform coll] ((xform identity) coll)))
(defn transduce
  ([xform f coll] (transduce xform f (f) coll))
  ([xform f start coll] (f (reduce f start (sequence xform coll)))))
(defn completing ([f] (completing f identity)) ([f finish] (fn ([] (f)) ([x] (finish x)) ([x y] (f x y)))))
