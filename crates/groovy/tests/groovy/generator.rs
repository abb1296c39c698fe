//! Generates random programs from a seed.
//! In a template, `§` and a letter stand for an expression of that kind, and `§;` stands for a statement.

const INTEGERS: &[&str] = &[
    "a",
    "b",
    "0",
    "1",
    "2",
    "7",
    "(-3)",
    "2147483647",
    "10000000000",
    "(§i + §i)",
    "(§i - §i)",
    "(§i * §i)",
    "(§i % §i)",
    "§i.intdiv(§i)",
    "(§i & §i)",
    "(§i ^ §i)",
    "(§i << §k)",
    "(§i >> §k)",
    "(§i >>> §k)",
    "(§i <=> §i)",
    "(-§i)",
    "(~§i)",
    "§i.abs()",
    "§s.size()",
    "§s.indexOf(§s)",
    "§s.lastIndexOf(§s)",
    "§s.count('a')",
    "§l.size()",
    "§l.sum(0)",
    "§l.count { it > §k }",
    "§l.inject(1) { t, v -> t * v }",
    "§m.size()",
    "(§b ? §i : §i)",
    "(§i ?: §i)",
    "((int) §d)",
    "§l.findIndexOf { it == §k }",
    "§s.hashCode()",
    "§s.compareTo(§s.toString())",
];
const SMALL: &[&str] = &["0", "1", "2", "3", "(-1)", "(-2)", "5"];
const DECIMALS: &[&str] = &[
    "1.5",
    "0.10",
    "2.0",
    "(-0.25)",
    "100",
    "1e2",
    "0.001",
    "0.0",
    "1.0",
    "(§d + §d)",
    "(§d - §i)",
    "(§d * §d)",
    "(§d / §d)",
    "(§i / §i)",
    "(§d ** 2)",
    "§d.abs()",
    "(-§d)",
];
const STRINGS: &[&str] = &[
    "s",
    "''",
    "'a'",
    "'a,b,,c'",
    "' Ab c '",
    "'12'",
    "'x.y-1'",
    "'  a\\n   b\\n'",
    "'aaa'",
    "(§s + §s)",
    "(§s + §i)",
    "(§s + §l)",
    "(§s - §s)",
    "(§s * §k)",
    "\"${§i}:${§s}\"",
    "\"${§d}\"",
    "\"${§m}\"",
    "\"${§d * 1.5d}\"",
    "§s.trim()",
    "§s.toUpperCase()",
    "§s.capitalize()",
    "§s.reverse()",
    "§s.take(§k)",
    "§s.drop(§k)",
    "§s[§k]",
    "§s[§k..§k]",
    "§s[§k..<§k]",
    "§s.substring(§k)",
    "§s.substring(§k, §k)",
    "§s.padLeft(5, '0')",
    "§s.center(6)",
    "§s.replace(§s, §s)",
    "§s.replaceAll(§r, '<$0>')",
    "§s.replaceFirst(§r, '')",
    "§s.stripIndent()",
    "§s.stripMargin('a')",
    "§l.join('-')",
    "§s.split(§r).join('|')",
    "§s.split(§r, §k).join('|')",
    "§s.tokenize(', ').join('|')",
    "§s.findAll(§r).toString()",
    "§s.readLines().toString()",
    "String.format('%5s|%03d', §s, §i)",
    "§l.inspect()",
    "groovy.json.JsonOutput.toJson(§m)",
];
const PATTERNS: &[&str] = &[
    "','",
    "/\\s+/",
    "/\\w/",
    "/a*/",
    "/[a-c]$/",
    "/^./",
    "/(?i)A/",
    "/(?<=a)./",
    "/\\d+/",
    "''",
    "/\\b/",
    "/\\p{Punct}/",
];
const LISTS: &[&str] = &[
    "l",
    "[]",
    "[1]",
    "[3, 1, 2, 1]",
    "(§k..§k).toList()",
    "(§k..<§k).toList()",
    "[§i, §i]",
    "(§l + §l)",
    "(§l + §i)",
    "(§l - §l)",
    "(§l * 2)",
    "§l.collect { it + §i }",
    "§l.findAll { it % 2 }",
    "§l.sort(false)",
    "§l.toSorted { -it }",
    "§l.unique(false)",
    "§l.reverse()",
    "§l.take(§k)",
    "§l.drop(§k)",
    "§l.takeRight(§k)",
    "§l.tail()",
    "§l[§k..§k]",
    "[§l, [§l]].flatten()",
    "§l.takeWhile { it < 3 }",
    "§l.collate(2)*.size()",
    "§m.values().toList()",
    "[*§l, §k]",
    "§l.collectMany { [it, 0] }",
];
const MAPS: &[&str] = &[
    "m",
    "[:]",
    "[a: 1, b: 2]",
    "[z: §i, a: §i]",
    "(§m + §m)",
    "(§m - §m)",
    "§m.findAll { k, v -> v > §k }",
    "§m.collectEntries { k, v -> [(k + 'x'): v] }",
    "§m.sort { it.value }",
    "§l.countBy { 'k' + it % 2 }",
    "§m.subMap(['a', 'z'])",
    "§m.take(§k)",
    "[*: §m, q: §k]",
];
const BOOLEANS: &[&str] = &[
    "true",
    "false",
    "(§i < §i)",
    "(§d >= §i)",
    "(§d == §d)",
    "(§s == §s)",
    "(§s < §s)",
    "(§l == §l)",
    "(§m == §m)",
    "(§b && §s)",
    "(§l || §b)",
    "(!§s)",
    "(!§d)",
    "(!§m)",
    "(§i in §l)",
    "§l.contains(§k)",
    "§s.contains(§s)",
    "§s.startsWith(§s)",
    "(§s ==~ §r)",
    "((§s =~ §r) as boolean)",
    "§s.isInteger()",
    "§l.every { it > §k }",
    "§l.any()",
    "(§s instanceof String)",
    "(§i instanceof Long)",
];
const STATEMENTS: &[&str] = &[
    "a = §i",
    "b += §i",
    "s = §s",
    "l = §l",
    "l << §i",
    "m[§s.take(3)] = §i",
    "out << §d",
    "out << §b",
    "out << §s.toString()",
    "out << a++ + --b",
    "(a, b) = [b, a]",
    "out << §l[§k]",
    "out << [§l.max(), §l.min()]",
    "if (§b) {\n§;\n} else {\n§;\n}",
    "for (int n = 0; n < 2; n++) {\nif (§b) continue\nout << n\n}",
    "2.times {\n§;\n}",
    "try {\n§;\n} catch (ArithmeticException | IndexOutOfBoundsException e) {\nout << 'caught'\n} finally {\nout << 'finally'\n}",
    "switch (§i) {\ncase 0: out << 'zero'\ncase 1..5: out << 'few'; break\ncase Long: out << 'long'; break\ndefault: out << 'other'\n}",
];

pub struct Generator(fastrand::Rng);

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    /// A program whose value is a list of its output and its variables.
    pub fn program(&mut self) -> String {
        let body = self.expand("§;\n§;\n§;", 4);
        format!("def a = 3, b = -4, s = 'ab', l = [2, 5], m = [k: 1], out = []\n{body}\nout + [a, b, s, l, m]")
    }

    /// Fills in the placeholders of `template`. At depth zero it chooses only templates that have none.
    fn expand(&mut self, template: &str, depth: usize) -> String {
        let mut parts = template.split('§');
        let mut text = parts.next().unwrap_or_default().to_string();
        for part in parts {
            let tables = [
                ("i", INTEGERS),
                ("k", SMALL),
                ("d", DECIMALS),
                ("s", STRINGS),
                ("r", PATTERNS),
                ("l", LISTS),
                ("m", MAPS),
                ("b", BOOLEANS),
            ];
            let table = tables.iter().find(|(kind, _)| part.starts_with(kind)).map_or(STATEMENTS, |(_, table)| table);
            let fitting: Vec<_> = table.iter().filter(|choice| depth > 0 || !choice.contains('§')).collect();
            let choice = fitting[self.0.usize(..fitting.len())];
            text += &self.expand(choice, depth.saturating_sub(1));
            text += &part[1..];
        }
        text
    }
}
