//! The server's own attribute types and object classes.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::matching::Rule;

/// Deeper inheritance than this is taken for a loop.
const MAX_ANCESTORS: usize = 32;
/// Certificates, their lists and pairs, and algorithms, which travel only with `;binary`.
const BINARY_SYNTAXES: [&str; 4] = ["8", "9", "10", "49"];
const SYNTAX_PREFIX: &str = "1.3.6.1.4.1.1466.115.121.1.";

#[derive(Clone)]
pub struct Attribute {
    /// Its first name in the schema and its options, which is the same for every spelling.
    pub name: Arc<str>,
    pub rule: Rule,
    pub is_known: bool,
    pub is_single: bool,
    /// Its values have an order, and are stored with `{n}` in front.
    pub is_ordered: bool,
    pub is_operational: bool,
    pub is_read_only: bool,
    pub needs_binary: bool,
}

impl Attribute {
    /// The name without options.
    pub fn base(&self) -> &str {
        self.name.split(';').next().unwrap_or_default()
    }

    pub fn is(&self, name: &str) -> bool {
        self.base().eq_ignore_ascii_case(name)
    }
}

pub struct Class {
    pub name: String,
    parents: Vec<String>,
    pub required: Vec<String>,
    pub allowed: Vec<String>,
}

/// Both maps are by each name in lower case, and by OID.
#[derive(Default)]
pub struct Schema {
    attributes: HashMap<String, Attribute>,
    classes: HashMap<String, Arc<Class>>,
    /// What to ask for, to see all of an entry that can be written, and its version.
    pub selection: Vec<String>,
    pub is_openldap: bool,
}

/// One definition of RFC 4512: its OID, and the words after each keyword.
struct Definition<'a> {
    oid: &'a str,
    fields: HashMap<&'a str, Vec<&'a str>>,
}

fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches([' ', '$', '\t', '\n']);
        let end = match rest.chars().next()? {
            '(' | ')' => 1,
            '\'' => rest[1..].find('\'').map_or(rest.len(), |index| index + 2),
            _ => rest.find([' ', '(', ')', '$', '\t', '\n']).unwrap_or(rest.len()),
        };
        let token;
        (token, rest) = rest.split_at(end);
        Some(token)
    })
}

impl<'a> Definition<'a> {
    fn parse(text: &'a str) -> Option<Definition<'a>> {
        const FLAGS: [&str; 7] =
            ["OBSOLETE", "SINGLE-VALUE", "COLLECTIVE", "NO-USER-MODIFICATION", "ABSTRACT", "STRUCTURAL", "AUXILIARY"];
        let mut tokens = tokens(text).skip(1);
        let mut definition = Definition { oid: tokens.next()?, fields: HashMap::new() };
        while let Some(keyword) = tokens.next() {
            let words: Vec<_> = match if FLAGS.contains(&keyword) { None } else { tokens.next() } {
                Some("(") => tokens.by_ref().take_while(|token| *token != ")").collect(),
                word => word.into_iter().collect(),
            };
            definition.fields.insert(keyword, words.iter().map(|word| word.trim_matches('\'')).collect());
        }
        Some(definition)
    }

    fn words(&self, keyword: &str) -> &[&'a str] {
        self.fields.get(keyword).map_or(&[], Vec::as_slice)
    }

    fn name(&self) -> &'a str {
        self.words("NAME").first().unwrap_or(&self.oid)
    }

    fn spellings(&self) -> impl Iterator<Item = String> {
        self.words("NAME").iter().chain([&self.oid]).map(|name| name.to_lowercase())
    }

    fn attribute(&self, all: &HashMap<String, &Definition<'a>>) -> Attribute {
        let parent = |child: &&Definition<'a>| all.get(&child.words("SUP").first()?.to_lowercase()).copied();
        let inherited = |keyword| {
            std::iter::successors(Some(self), parent)
                .take(MAX_ANCESTORS)
                .find_map(|it| it.words(keyword).first().copied())
        };
        let syntax = inherited("SYNTAX").and_then(|syntax| syntax.split('{').next()?.strip_prefix(SYNTAX_PREFIX));
        Attribute {
            name: self.name().into(),
            rule: Rule::of(inherited("EQUALITY"), syntax),
            is_known: true,
            is_single: self.fields.contains_key("SINGLE-VALUE"),
            is_ordered: self.words("X-ORDERED") == ["VALUES"],
            is_operational: self.words("USAGE").iter().any(|usage| *usage != "userApplications"),
            is_read_only: self.fields.contains_key("NO-USER-MODIFICATION"),
            needs_binary: syntax.is_some_and(|syntax| BINARY_SYNTAXES.contains(&syntax)),
        }
    }
}

impl Schema {
    pub fn parse(attribute_types: &[String], object_classes: &[String], is_openldap: bool) -> Schema {
        let types: Vec<_> = attribute_types.iter().filter_map(|text| Definition::parse(text)).collect();
        let by_name: HashMap<_, _> = types.iter().flat_map(|it| it.spellings().map(move |name| (name, it))).collect();
        let mut schema = Schema { selection: vec!["*".into(), "entryCSN".into()], is_openldap, ..Schema::default() };
        for definition in &types {
            let attribute = definition.attribute(&by_name);
            if attribute.is_operational && !attribute.is_read_only && !attribute.name.starts_with("supported") {
                schema.selection.push(attribute.name.to_string());
            }
            schema.attributes.extend(definition.spellings().map(|name| (name, attribute.clone())));
        }
        for definition in object_classes.iter().filter_map(|text| Definition::parse(text)) {
            let [parents, required, allowed] = ["SUP", "MUST", "MAY"]
                .map(|keyword| definition.words(keyword).iter().map(|word| word.to_string()).collect());
            let class = Arc::new(Class { name: definition.name().into(), parents, required, allowed });
            schema.classes.extend(definition.spellings().map(|name| (name, class.clone())));
        }
        schema
    }

    pub fn is_empty(&self) -> bool {
        self.attributes.is_empty()
    }

    /// One that the schema lacks is taken for text in which case does not count.
    pub fn attribute(&self, description: &str) -> Attribute {
        let lower = description.to_ascii_lowercase();
        let (name, options) = lower.split_once(';').unwrap_or((&lower, ""));
        let mut attribute = self.attributes.get(name).cloned().unwrap_or_else(|| Attribute {
            name: if name == "objectclass" { "objectClass" } else { name }.into(),
            rule: Rule::CaseIgnore,
            is_known: false,
            is_single: false,
            is_ordered: false,
            is_operational: false,
            is_read_only: false,
            needs_binary: false,
        });
        if !options.is_empty() {
            let options: BTreeSet<_> =
                options.split(';').filter(|option| *option != "binary" || !attribute.needs_binary).collect();
            attribute.name = [&*attribute.name].into_iter().chain(options).collect::<Vec<_>>().join(";").into();
        }
        attribute
    }

    pub fn class(&self, name: &[u8]) -> Option<&Class> {
        self.classes.get(&String::from_utf8_lossy(name).trim().to_lowercase()).map(|class| &**class)
    }

    /// The classes that are known, and all that they derive from.
    pub fn lineage<T: AsRef<[u8]>>(&self, names: &[T]) -> Vec<&Class> {
        let mut waiting: Vec<_> = names.iter().filter_map(|name| self.class(name.as_ref())).collect();
        let mut found: Vec<&Class> = Vec::new();
        while let Some(class) = waiting.pop() {
            if found.iter().all(|known| known.name != class.name) {
                waiting.extend(class.parents.iter().filter_map(|name| self.class(name.as_bytes())));
                found.push(class);
            }
        }
        found
    }
}
