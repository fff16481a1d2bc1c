;; The helpers of the Clojure fork of Riak. Erlang's tuples and lists are vectors here, and its
;; atoms and binaries are strings.

(def closerl/otp-tuple vector)
(def closerl/otp-list vector)
(def closerl/otp-long long)
(def closerl/otp-double double)
(def closerl/otp-binary full-name*)
(def closerl/otp-string full-name*)
(def closerl/otp-atom full-name*)

(defn struct?* [item] (and (is* item :vector :sequence) (= (first item) "struct")))
(defn remove-struct [items] (map #(if (struct?* %) (second %) %) items))
(defn remove-not-found [items]
  (remove #(if (struct?* %) (= (ffirst (second %)) "not_found") (contains? % "not_found")) items))
(defn as-proplist [m key-fn value-fn] (map (fn [[k v]] [(key-fn k) (value-fn v)]) m))
