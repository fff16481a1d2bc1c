// Rewrites the last column of queries.tsv with Lucene's answers, for the fields of the default schema.
// With lucene-core, -analyzers-common and -queryparser 4.10.4 in CLASSPATH: java Record.java

import java.nio.file.*;
import java.util.*;
import org.apache.lucene.analysis.Analyzer;
import org.apache.lucene.analysis.AnalyzerWrapper;
import org.apache.lucene.analysis.core.KeywordAnalyzer;
import org.apache.lucene.analysis.standard.StandardAnalyzer;
import org.apache.lucene.analysis.util.CharArraySet;
import org.apache.lucene.document.*;
import org.apache.lucene.index.*;
import org.apache.lucene.queryparser.classic.QueryParser;
import org.apache.lucene.search.*;
import org.apache.lucene.store.RAMDirectory;
import org.apache.lucene.util.Version;

public class Record {
  static boolean isText(String field) {
    return field.endsWith("_t") || field.endsWith("_ts");
  }

  public static void main(String[] arguments) throws Exception {
    Analyzer words = new StandardAnalyzer(CharArraySet.EMPTY_SET), whole = new KeywordAnalyzer();
    Analyzer analyzer = new AnalyzerWrapper(Analyzer.PER_FIELD_REUSE_STRATEGY) {
      protected Analyzer getWrappedAnalyzer(String field) { return isText(field) ? words : whole; }
      public int getPositionIncrementGap(String field) { return 100; }
    };
    RAMDirectory directory = new RAMDirectory();
    List<String> keys = new ArrayList<>();
    try (IndexWriter writer = new IndexWriter(directory, new IndexWriterConfig(Version.LATEST, analyzer))) {
      for (String line : Files.readAllLines(Path.of("documents.tsv"))) {
        String[] cells = line.split("\t");
        keys.add(cells[0]);
        Document document = new Document();
        for (String cell : Arrays.copyOfRange(cells, 1, cells.length)) {
          String name = cell.split("=")[0];
          for (String value : cell.split("=")[1].split("\\|")) {
            document.add(isText(name) ? new TextField(name, value, Field.Store.NO)
                : name.endsWith("_i") ? new IntField(name, Integer.parseInt(value), Field.Store.NO)
                : new StringField(name, value, Field.Store.NO));
          }
        }
        writer.addDocument(document);
      }
    }
    IndexSearcher searcher = new IndexSearcher(DirectoryReader.open(directory));
    List<String> answered = new ArrayList<>();
    for (String line : Files.readAllLines(Path.of("queries.tsv"))) {
      String[] cells = line.split("\t");
      String found = "";
      try {
        for (ScoreDoc hit : searcher.search(query(cells[2], cells[0], analyzer), 100, sort(cells[1])).scoreDocs) {
          found += keys.get(hit.doc);
        }
      } catch (Exception refused) {
        found = "invalid";
      }
      answered.add(String.join("\t", cells[0], cells[1], cells[2], found));
    }
    Files.write(Path.of("queries.tsv"), answered);
  }

  // Solr allows a leading wildcard, keeps the case of strings, and mends a purely negative query.
  static Query query(String text, String operator, Analyzer analyzer) throws Exception {
    QueryParser parser = new QueryParser("bio_t", analyzer);
    parser.setDefaultOperator(QueryParser.Operator.valueOf(operator.toUpperCase()));
    parser.setAllowLeadingWildcard(true);
    parser.setLowercaseExpandedTerms(!text.contains("c_s"));
    Query query = parser.parse(text);
    if (query instanceof BooleanQuery group && !group.clauses().isEmpty()
        && group.clauses().stream().allMatch(BooleanClause::isProhibited)) {
      group.add(new MatchAllDocsQuery(), BooleanClause.Occur.MUST);
    }
    return query;
  }

  static Sort sort(String order) {
    String name = order.split(" ")[0];
    boolean descends = order.endsWith("desc");
    if (name.equals("_yz_rk")) return Sort.INDEXORDER;
    if (name.equals("score")) return Sort.RELEVANCE;
    SortField field = new SortField(name, name.endsWith("_i") ? SortField.Type.INT : SortField.Type.STRING, descends);
    if (name.endsWith("_s")) field.setMissingValue(descends ? SortField.STRING_FIRST : SortField.STRING_LAST);
    return new Sort(field);
  }
}
