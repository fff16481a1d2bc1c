use std::sync::Arc;

use serde_json::json;

use super::document::Document;
use super::shard::Shard;
use super::*;
use crate::time::{MILLISECOND, SECOND};
use crate::{Bucket, Cause, Clock, Content, Metadata, Object, OpId, Sibling};

fn object(key: &'static str, content_type: &'static str, value: &str) -> Object {
    let metadata = Metadata {
        content_type: Some(content_type.into()),
        ..Metadata::default()
    };
    let content = Content::new(value.to_owned()).with_metadata(metadata);
    let sibling = Sibling::new(content.into(), 0, OpId::NONE, Cause(0));
    Object::new(
        Bucket::new("pets").key(key),
        Clock::default(),
        [sibling].into(),
    )
}

fn read(asked: &SearchQuery, schema: &Arc<Schema>) -> Result<Search, String> {
    let index = SearchIndex {
        name: "pets".into(),
        n_val: 3,
        schema_name: "own".into(),
        schema: schema.clone(),
        id: 1,
    };
    Search::new(asked, &index, 3)
}

fn pets() -> Vec<Object> {
    let json = |key, value: serde_json::Value| object(key, "application/json", &value.to_string());
    vec![
        json(
            "a",
            json!({"name_s": "Rex", "age_i": 9, "kg_f": 30.5, "tame_b": true, "tags_ss": ["dog", "old"],
            "bio_t": "The quick brown dog", "born_dt": "2011-05-01T00:00:00Z", "home": {"city_s": "Oslo"}}),
        ),
        json(
            "b",
            json!({"name_s": "Rexa O'Neil", "age_i": 10, "kg_f": -0.5, "tame_b": false, "tags_ss": ["cat"],
            "bio_t": "Brown, quick; a cat.", "born_dt": "2011-05-01T00:00:00.5Z", "other": 1}),
        ),
        json("c", json!({"name_s": "Tom*", "age_i": -2, "bio_t": "cat"})),
        json("bad-number", json!({"name_s": "Rex", "age_i": "nine"})),
        json("two-names", json!({"name_s": ["Rex", "Max"]})),
        object("d", "text/plain; charset=utf-8", "A plain Fox"),
        object(
            "e",
            "text/xml",
            "<pet id_i='7'>\n <name_s>Eve</name_s></pet>",
        ),
        object("f", "application/json", "{broken"),
    ]
}

fn shard() -> Shard {
    let mut shard = Shard::default();
    for object in pets() {
        shard.write(0, object.key(), Some(&object));
    }
    shard.refresh(SECOND, 0, &Schema::standard());
    shard
}

fn asking(q: &str) -> SearchQuery {
    SearchQuery {
        q: q.into(),
        df: Some("bio_t".into()),
        ..SearchQuery::default()
    }
}

fn answer(shard: &Shard, asked: &SearchQuery) -> Result<Found, String> {
    let search = read(asked, &Schema::standard())?;
    Ok(search.answer(shard.search(&search, |_| true)))
}

fn keys(shard: &Shard, asked: &SearchQuery) -> String {
    let docs = answer(shard, asked).unwrap().docs;
    docs.iter()
        .map(|doc| String::from_utf8_lossy(doc.key.name()))
        .collect()
}

#[test]
fn queries_match_as_in_solr() {
    let shard = shard();
    for (q, expected) in [
        ("*:*", "abcdef"),
        ("name_s:Rex", "a"),
        ("name_s:rex", ""),
        ("name_s:Rex*", "ab"),
        ("name_s:*e?", "a"),
        ("name_s:*", "abc"),
        (r"name_s:Tom\*", "c"),
        (r"name_s:Rexa\ O'Neil", "b"),
        ("name_s:\"Rexa O'Neil\"", "b"),
        ("name_s:/R.x/", "a"),
        ("name_s:Rax~1", "a"),
        ("age_i:[9 TO 10]", "ab"),
        ("age_i:{9 TO *]", "b"),
        ("age_i:[-5 TO 10}", "ac"),
        ("age_i:[10 TO 9]", ""),
        (r"age_i:\-2", "c"),
        ("kg_f:[-1 TO 0]", "b"),
        ("kg_f:30.5", "a"),
        ("tame_b:false", "b"),
        ("born_dt:{2011-05-01T00:00:00Z TO *}", "b"),
        ("tags_ss:(old cat)", "ab"),
        ("tags_ss:(old AND cat)", ""),
        ("home.city_s:Oslo", "a"),
        ("other:1", ""),
        ("QUICK", "ab"),
        ("\"quick brown\"", "a"),
        ("\"quick dog\"~1", "a"),
        ("quick && !dog", "b"),
        ("quick NOT dog", "b"),
        ("+cat quick", "bc"),
        ("-cat", "adef"),
        ("quick AND (-cat)", ""),
        ("dog OR cat AND brown", "b"),
        ("dog OR (cat AND brown)", "ab"),
        ("text:fox", "d"),
        ("pet.name_s:Eve AND pet@id_i:7", "e"),
        ("_yz_err:1", "f"),
        ("_yz_rk:c || _yz_rb:other", "c"),
    ] {
        let sort = Some("_yz_rk asc".into());
        assert_eq!(
            keys(&shard, &SearchQuery { sort, ..asking(q) }),
            expected,
            "{q}"
        );
    }
}

#[test]
fn parameters_filter_order_and_cut_the_results() {
    let shard = shard();
    assert_eq!(
        keys(&shard, &asking("cat")),
        "cb",
        "the shorter field first"
    );
    assert_eq!(keys(&shard, &asking("cat dog^9")), "acb");
    let op = Some("AND".into());
    assert_eq!(
        keys(
            &shard,
            &SearchQuery {
                op,
                ..asking("quick cat")
            }
        ),
        "b"
    );
    let asked = SearchQuery {
        fq: vec!["-_yz_rk:e".into(), "-_yz_rk:f".into()],
        sort: Some("age_i desc, _yz_rk asc".into()),
        fl: Some("age_i,tags*, score".into()),
        start: 1,
        rows: Some(2),
        ..asking("*:*")
    };
    let docs = json!([{"age_i": 9, "tags_ss": ["dog", "old"], "score": 1.0}, {"score": 1.0}]);
    assert_eq!(
        answer(&shard, &asked).unwrap().to_json(),
        json!({"numFound": 4, "start": 1, "maxScore": 1.0, "docs": docs})
    );
    assert_eq!(
        json!(answer(&shard, &asking("_yz_rk:c")).unwrap().docs[0].fields),
        json!({"name_s": "Tom*", "age_i": -2, "_yz_id": "1*default*pets*c*1", "_yz_rk": "c",
            "_yz_rt": "default", "_yz_rb": "pets"})
    );
}

#[test]
fn a_bad_query_is_told_why() {
    for (q, why) in [
        ("", "expected a term"),
        ("(a", "not closed"),
        ("a)", "never opened"),
        ("a AND", "expected a term"),
        ("OR a", "not OR"),
        ("age_i:x", "Invalid Number: x"),
        ("age_i:[1 TO]", "lacks an end"),
        ("age_i:-1", "not -"),
        ("name_s:/(a|b)*a.{20}/", "too complex"),
        ("name_s:/((.{0,999}){0,999}){0,999}/", "too complex"),
        (&format!("name_s:/{}/", "(~".repeat(100_000)), "nests"),
        (&format!("name_s:/a{}/", "?".repeat(100_000)), "nests"),
        ("\"a", "not closed"),
        (&"(".repeat(100_000), "nested"),
        (&"a ".repeat(100_000), "clauses"),
    ] {
        let error = answer(&Shard::default(), &asking(q)).unwrap_err();
        assert!(error.contains(why), "{q}: {error}");
    }
}

#[test]
fn a_write_shows_after_the_queue_and_the_commit() {
    let seen_at = |writes, time| {
        let (mut shard, object) = (Shard::default(), &pets()[0]);
        for _ in 0..writes {
            shard.write(0, object.key(), Some(object));
        }
        shard.refresh(time * MILLISECOND, 0, &Schema::standard());
        keys(&shard, &asking("*:*")) == "a"
    };
    assert!(!seen_at(1, 999) && seen_at(1, 1000));
    assert!(!seen_at(10, 499) && seen_at(10, 500));
}

#[test]
fn a_schema_of_ones_own_names_and_copies_fields() {
    let standard = String::from_utf8(Schema::standard().xml().to_vec()).unwrap();
    let own = "<field name='other' type='int'/><copyField source='*_s' dest='text'/></fields>";
    let schema = Arc::new(Schema::parse(standard.replace("</fields>", own).into()).unwrap());
    let search = read(&asking("other:[0 TO 1] AND text:rexa"), &schema).unwrap();
    assert!(
        search
            .query
            .score(&Document::all_of(&pets()[1], 0, &schema)[0])
            .is_some()
    );

    let error = |xml: String| Schema::parse(xml.into()).unwrap_err();
    assert!(error(standard.replace("_yz_rk", "rk")).contains("_yz_rk"));
    assert!(error(standard.replace("type=\"long\"", "type=\"x\"")).contains("unknown type x"));
    assert!(error("<a>".repeat(5000) + &"</a>".repeat(5000)).contains("deep"));
}

#[test]
fn random_queries_find_through_the_index_what_a_full_pass_finds() {
    let pieces: Vec<_> =
        "cat|dog|quick|é|R*|?|*|*:*|name_s:|age_i:|tags_ss:|kg_f:|9|10|Rex| | | | | \
        |(|)|[|]|{|}| TO |[0 TO 9]|{* TO 10}| AND | OR |NOT |+|-|!|\"|\\|/|~|^2|:"
            .split('|')
            .collect();
    let (shard, schema) = (shard(), Schema::standard());
    let documents: Vec<_> = pets()
        .iter()
        .flat_map(|pet| Document::all_of(pet, 0, &schema))
        .collect();
    let mut matched = 0;
    for seed in (0..20_000).map(|seed| Cause(seed).named("query")) {
        let piece = |at| pieces[seed.with(at).below(pieces.len() as u64) as usize];
        let q: String = (0..seed.between(1, 7)).map(piece).collect();
        let Ok(search) = read(&asking(&q), &schema) else {
            continue;
        };
        let all = documents
            .iter()
            .filter_map(|document| search.query.score(document))
            .count();
        assert_eq!(shard.search(&search, |_| true).count, all, "{q}");
        matched += usize::from(all > 0);
    }
    assert!(matched > 500, "{matched}");
}

/// `recorded/queries.tsv` has what Lucene 4.10.4 made of each query, by `recorded/Record.java`:
/// the default operator, the order, the query, and the keys that it found or `invalid`.
#[test]
fn queries_are_answered_as_lucene_answered_them() {
    let mut shard = Shard::default();
    for line in include_str!("recorded/documents.tsv").lines() {
        let mut cells = line.split('\t');
        let (key, mut fields) = (cells.next().unwrap(), json!({}));
        for (name, value) in cells.filter_map(|cell| cell.split_once('=')) {
            fields[name] = value.split('|').collect();
        }
        let object = object(key, "application/json", &fields.to_string());
        shard.write(0, object.key(), Some(&object));
    }
    shard.refresh(SECOND, 0, &Schema::standard());
    let lines = Vec::from_iter(include_str!("recorded/queries.tsv").lines());
    let wrong = lines.iter().filter_map(|line| {
        let [op, sort, q, expected] = Vec::from_iter(line.split('\t'))[..] else {
            panic!("{line}");
        };
        let asked = SearchQuery {
            op: Some(op.into()),
            sort: Some(sort.into()),
            rows: Some(100),
            ..asking(q)
        };
        let found = answer(&shard, &asked).map_or("invalid".into(), |_| keys(&shard, &asked));
        (found != expected).then(|| format!("{line}\tbut here: {found}\n"))
    });
    assert_eq!(wrong.collect::<String>(), "");
    assert!(lines.len() > 300);
}
