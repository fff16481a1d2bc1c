;; Refreshes the answers in recorded.tsv from real Clojure: run `clojure record.clj` here.
;; Each line is an expression, a tab, and its printed value or ERROR. To add one, append it alone.
(require 'clojure.set 'clojure.string 'clojure.walk)

(defn answer [expression]
  (try (pr-str (load-string expression))
       (catch Throwable _ "ERROR")))

(->> (clojure.string/split-lines (slurp "recorded.tsv" :encoding "UTF-8"))
     (map #(first (clojure.string/split % #"\t")))
     (map #(str % "\t" (answer %) "\n"))
     (apply str)
     (#(spit "recorded.tsv" % :encoding "UTF-8")))
