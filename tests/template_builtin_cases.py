"""Calls of every Jinja2 filter, test and global function, and of Python's methods.

A `Case` lists input values and, for each parameter in order, argument values. Values are template source,
separated by `; `. The first value of a parameter is its typical one.
"""

import itertools


class Case:
    def __init__(self, inputs, /, *, calls="", suffix="", **parameters):
        """`calls` lists complete argument lists. `suffix` is applied to the result, such as `| list`."""
        self.inputs = inputs.split("; ")
        self.calls = calls.split("; ") if calls else []
        self.suffix = suffix
        self.parameters = {name: values.split("; ") for name, values in parameters.items()}

    def generate_calls(self, positional_only=()):
        """Yields an input and an argument list: each value of each parameter, by position and by keyword."""
        typical = {name: values[0] for name, values in self.parameters.items()}
        positional_calls, keyword_calls = [*self.calls] or [""], []
        for index, (name, values) in enumerate(self.parameters.items()):
            preceding = list(typical.values())[:index]
            positional_calls += [", ".join([*preceding, value]) for value in values]
            if name not in positional_only:
                keyword_calls += [f"{name}={values[0]}", ", ".join([*preceding, f"{name}={values[0]}"])]
        if self.parameters:
            keyword_calls.append(", ".join([*typical.values(), "1", "1"]))
        yield from itertools.product(self.inputs, positional_calls)
        yield from itertools.product(self.inputs[:1], [*keyword_calls, "unknown_keyword=1"])


VARIABLES = {
    "rows": [
        {"k": "x", "v": 3, "n": {"a": 2}},
        {"k": "Y", "v": 1, "n": {"a": 1}},
        {"k": "X", "v": 2, "n": {"a": 1}, "o": "z"},
    ],
    "d": {"b": 1, "C": 3, "a": 2},
    "prose": "A well-known, re-usable e-mail--or so--goes\tto 10-20 a-b-cd supercalifragilistic-x  folks.\n\n  End ",
}
ANY = "'aB c'; ''; 7; -2.5; 1e20; true; none; [2, 'a', 1e-7]; []; (1,); d; missing"
STRINGS = r"""'a b,c a'; ''; ' éß Éa\t\n'; "it's o'N-x(y 1a"; 'ΑΣ σ'"""
SEQUENCES = "[3, 1, 2, 1]; ['b', 'A', 'a', 'C']; []; 'bAa'; d; (2, 1.5, true); [1, 'a']; none; 7; missing"
NUMBERS = "2.567; 2.5; 3.5; -0.4; 25; -7; 0; true; '1'; none; missing"
LITERALS = (
    "'12'; ' -1_000 '; '1__0'; '+1.9'; '1e3'; '.5'; '1_.5'; '0x1F'; '0b11'; '010'; 'z'; ''; '- 1'; '١٢'; "
    # Jinja2 folds a constant infinity or NaN into invalid Python, so these depend on a variable.
    "d and 'inf'; d and 'nan'; -2.9; 1e20; 7; true; none; [1]; missing"
)
BOOLEANS = "true; false"
CLASSIFIED = r"'abc'; 'AB1'; 'Ab Cd'; 'aB'; '12'; '-1'; '_a1'; ''; ' \t\x1f'; 'a\n'"
UNICODE = "'é'; 'É1'; '١'; 'ǅa'; 'ß'; 'ΑΣ'"
EXTREMES = [
    Case(SEQUENCES, case_sensitive=BOOLEANS, suffix="| default('none')"),
    Case("rows", case_sensitive=BOOLEANS, attribute="'k'; 'n.a'; 'o'; none"),
]
SELECTIONS = [
    Case(
        "[0, 1, 2, 3]; ['a', '', none]; []; none; 0; d; missing",
        calls="; 'odd'; 'gt', 1; '==', 1; 'in', [1, 'a']; 'divisibleby', num=2; 'none'; 'nosuch'; 1",
        suffix="| list",
    )
]
ATTRIBUTE_SELECTIONS = [
    Case(
        "rows; []; none",
        calls="'v'; 'o'; 'o', 'defined'; 'o', 'undefined'; 'n.a', 'eq', 1; 'k', 'in', 'xy'; 'v', '>', 'a'",
        suffix="| list",
    ),
    Case("[[0, 1], [1, 0]]", calls="; 0; '1'", suffix="| list"),
]
DEFAULTS = [Case("missing; ''; none; 0; []; 'a'", default_value="'x'; none", boolean="true; false; 1")]
ESCAPES = [Case(ANY + """; '<a href="/">&\\''; '<' | safe""", suffix="~ ''")]

FILTERS = {
    "abs": [Case(NUMBERS)],
    "attr": [Case("namespace(a=1); d; 1", name="'a'; 'q'", suffix="| default('none')")],
    "batch": [Case("[1, 2, 3]; []; 'abc'; none", linecount="2; 1; 5", fill_with="0; none", suffix="| list")],
    "capitalize": [Case(ANY), Case(STRINGS), Case(UNICODE)],
    "center": [Case("'ab'; 'é'; 7; none", width="5; 6; 0; -1; 2.0; '3'")],
    "count": [Case(ANY)],
    "d": DEFAULTS,
    "default": DEFAULTS,
    "dictsort": [
        Case(
            "d; {}; {1: 'b', 'a': 'A'}; [1]",
            case_sensitive=BOOLEANS,
            by="'value'; 'key'; 'x'",
            reverse=BOOLEANS,
        )
    ],
    "e": ESCAPES,
    "escape": ESCAPES,
    "filesizeformat": [
        Case("1500; 1; 0; 999.9; 1000; 1024; -5000; '2000000'; 1e30; 'x'; none", binary=BOOLEANS)
    ],
    "first": [Case(SEQUENCES, suffix="| default('none')")],
    "float": [Case(LITERALS, default="none")],
    "forceescape": ESCAPES,
    "format": [Case("'%s-%03d'; '%(a)s'; 'a'; 7", calls="; 'a', 2; 1; a=1; 1, a=1; d; (1, 2)")],
    "groupby": [
        Case("rows; []", attribute="'k'; 'n.a'; 'o'", default="'m'; none", case_sensitive=BOOLEANS),
        Case("rows", calls="'o', 'm'; 'o', default='m'", suffix="| map(attribute='grouper') | list"),
        Case("[[1, 2], [0, 2]]", calls="1; '0'", suffix="| map(attribute='list') | list"),
    ],
    "indent": [
        Case(
            r"'a\n\nb\n'; 'a\r\nb\rc'; ''; 7; missing", width="2; '> '; 0; -1", first=BOOLEANS, blank=BOOLEANS
        )
    ],
    "int": [Case(LITERALS, default="none", base="16; 0; 2; 8; 1")],
    "items": [Case("d; {}; [1]; none", suffix="| list")],
    "join": [
        Case(SEQUENCES + "; [1e20, [1e-7]]", d="', '; 1"),
        Case("rows", d="'-'", attribute="'k'; 'n.a'; 'o'"),
    ],
    "last": [Case(SEQUENCES, suffix="| default('none')")],
    "length": [Case(ANY + "; 'é'; range(3)")],
    "list": [Case(ANY)],
    "lower": [Case(ANY), Case(STRINGS)],
    "map": [
        Case(
            "rows; []; none; missing",
            calls="attribute='k'; attribute='n.a'; attribute='o', default=0; attribute='q.r', default=0; 'length'",
            suffix="| list",
        ),
        Case("rows", calls="; attribute='o'; attribute='k', x=1; 'nosuch'; 1", suffix="| join"),
        Case("['1', 'x']", calls="'int', 5; 'int', default=5; 'replace', 'x', 'y'", suffix="| list"),
    ],
    "max": EXTREMES,
    "min": EXTREMES,
    "pprint": [Case(ANY.removesuffix("; missing") + "; rows[0]")],
    "reject": SELECTIONS,
    "rejectattr": ATTRIBUTE_SELECTIONS,
    "replace": [
        Case("'a1a1a'; 11; ''; missing", old="'a'; ''; 1", new="'é'; 2", count="1; 0; -1; none; 1.5")
    ],
    "reverse": [Case(SEQUENCES, suffix="| list"), Case("'aéb'")],
    "round": [
        Case(NUMBERS, precision="1; 0; -1; none; 500; 1.0"),
        Case(NUMBERS, calls="0, 'ceil'; 0, 'floor'; -1, 'ceil'; 2, 'floor'"),
        Case("2.567", precision="1", method="'floor'; 'common'; 'x'"),
    ],
    "safe": ESCAPES,
    "select": SELECTIONS,
    "selectattr": ATTRIBUTE_SELECTIONS,
    "slice": [
        Case("[1, 2, 3, 4]; []; 'abc'; none", slices="3; 2; 5; 0", fill_with="0; none", suffix="| list")
    ],
    "sort": [
        Case(
            SEQUENCES + "; [none, none]; [[2], [1, 'a']]; [[1], ['a']]",
            reverse=BOOLEANS,
            case_sensitive="true",
        ),
        Case("rows", reverse="true", case_sensitive="false", attribute="'k'; 'n.a'; 'n.a,v'; 'o'; 'n'; none"),
        Case("[[1, 'b'], [2, 'a']]", calls="attribute=1; attribute='1'"),
    ],
    "string": [Case(ANY), Case(STRINGS.replace("; ", ", ").join("[]"))],
    "sum": [
        Case(SEQUENCES),
        Case("rows", attribute="'v'; 'n.a'; 'o'", start="10; 0.5; ''"),
        Case("[[1], [2]]", calls="start=[]"),
    ],
    "title": [Case(ANY), Case(STRINGS)],
    "tojson": [
        Case(ANY + """; '<é\\'&'; rows; {}; {2: 1, 1: []}""", indent="2; 0; none; '\\t'", suffix="~ ''")
    ],
    "trim": [Case(r"' a b\n\x1f'; 'xyaxy'; 7; none; missing", chars="'xy'; ''; none; 1")],
    "truncate": [
        Case(
            "prose; 'éééééééééééééééé'; 'abcdefghijkl'; 7",
            length="9; 3; 2; 0",
            killwords=BOOLEANS,
            end="'~'; ''",
            leeway="0; 100; none; -1",
        )
    ],
    "unique": [
        Case(SEQUENCES + "; [1, 1.0, true]", case_sensitive=BOOLEANS, suffix="| list"),
        Case("[('b', 1), ('B', 1)]", case_sensitive="false", attribute="0; 1", suffix="| list"),
        Case("rows", calls="attribute='v'; false, 'k'; true, 'k'; false, 'n.a'; false, 'o'", suffix="| list"),
    ],
    "upper": [Case(ANY), Case(STRINGS)],
    "urlencode": [
        Case(ANY + "; 'a/b c+é~*%2F&'; {'a b': 'c/d+~', 1: true}; [('a', 1), ['b', 'c d']]; ['ab']")
    ],
    "wordcount": [Case(ANY + "; prose; 'é_1 b'")],
    "wordwrap": [
        Case(
            "prose; ''; 'aaaaaaaaaaaaaaaaa-bb ---cccccccccccccc'; 7",
            width="12; 1; 2; 3; 4; 5; 6; 7; 8; 9; 10; 16; 22; 31",
            break_long_words="false; true",
            wrapstring="'|'; none",
            break_on_hyphens="false; true",
        ),
        Case("prose", calls="0; 7, break_on_hyphens=false"),
    ],
    "xmlattr": [Case("""{'a': '<"', 'b': none, 'c': 1}; {}; {'a b': 1}; [1]""", autospace="false; true")],
}
# Random results would change with each render. The other two are for web pages.
REFUSED_FILTERS = {"random": "[1]", "striptags": "'<b>a</b>'", "urlize": "'a'"}

DEFINED = ANY.removesuffix("; missing") + "; false; 0; 1"
TYPE_TESTS = "boolean false true integer float number none string mapping sequence iterable lower upper"
COMPARISONS = "== != < <= > >= eq equalto ne lt lessthan le gt greaterthan ge"
TESTS = (
    {name: [Case(DEFINED + "; 'a1'; 'A1'")] for name in TYPE_TESTS.split()}
    | {
        name: [Case("1; 1.0; true; 'a'; none; [1, 2]; (1, 2)", b="1; 2; 'b'; [1, 'a']; none")]
        for name in COMPARISONS.split()
    }
    | {
        "defined": [Case(ANY)],
        "undefined": [Case(ANY)],
        "odd": [Case(NUMBERS + "; 3.0")],
        "even": [Case(NUMBERS + "; 4.0")],
        "divisibleby": [Case(NUMBERS, num="5; -7; 0.5; 0; 'a'")],
        "escaped": [Case("'a' | e; 'a' | safe | upper; 'a'; 1")],
        "filter": [Case("'upper'; 'wordwrap'; 'nosuch'")],
        "test": [Case("'odd'; '=='; 'nosuch'")],
        "in": [Case("'a'; 1; none; [1]", seq="['a', [1]]; 'a1'; d; (1.0,); 7; none; missing")],
        "sameas": [Case("true; 1; none; d; []", other="true; 1; none; d; []")],
    }
)
REFUSED_TESTS = {"callable": "range"}

FUNCTIONS = {
    "range": [
        Case(
            "range",
            start="5; 0; -1; true; 1.0; '1'; none",
            stop="-2; 9; none",
            step="-3; 2; 0; none",
            suffix="| list",
        )
    ],
    "dict": [Case("dict", calls="; d; d, a=0, z=1; [('a', 1), 'bc']; [1]; [([], 1)]; none; d, d; d.items()")],
    "cycler": [
        Case("cycler", calls="; 1, 2; none", suffix=".next()"),
        Case("cycler", calls="1, 2", suffix=".current"),
    ],
    "joiner": [Case("joiner", sep="'-'", suffix="()")],
    "namespace": [Case("namespace", calls="a=1; d", suffix=".a")],
}
REFUSED_FUNCTIONS = {"lipsum"}

RANGES = {"start": "1; -3; 7; 8; -99; none; 1.0", "end": "5; -1; 0; 99; none"}
SEARCHES = [
    Case("'aéb,é a'; ''", sub="'é'; ''; 'q'; 1", **RANGES),
    Case("'abc'", calls="'', 3; '', 4; '', 2, 1"),
]
AFFIXES = [Case("'aéb,é a'; ''", prefix="'é'; 'a'; ''; ('q', 'a'); (); ['a']; (1,)", **RANGES)]
PADDINGS = [Case("'é'; 'ab'", width="5; 6; 0; -1; 2.0; none", fillchar="'é'; ''; 'ab'; 1")]
STRIPS = [Case(STRINGS, chars="'a '; ''; none; 1")]
SPLITS = [
    Case(STRINGS + "; 'aaa'", sep="none; ' '; 'a'; 'aa'; ''; 1", maxsplit="1; 0; 2; -1"),
    Case("'a,b,c'", calls="',', 1; ',', 0; ',', maxsplit=5"),
]
PARTITIONS = [Case(STRINGS, sep="' '; 'q'; ''; 1")]
CASE_METHODS = "capitalize lower upper swapcase title"
CLASS_METHODS = (
    "isalnum isalpha isascii isdecimal isdigit islower isnumeric isprintable isspace istitle isupper"
)
STRING_METHODS = (
    {name: [Case(STRINGS), Case(UNICODE)] for name in CASE_METHODS.split()}
    | {name: [Case(CLASSIFIED), Case(UNICODE)] for name in CLASS_METHODS.split()}
    | dict.fromkeys(["count", "find", "rfind", "index", "rindex"], SEARCHES)
    | dict.fromkeys(["startswith", "endswith"], AFFIXES)
    | dict.fromkeys(["center", "ljust", "rjust"], PADDINGS)
    | dict.fromkeys(["strip", "lstrip", "rstrip"], STRIPS)
    | dict.fromkeys(["split", "rsplit"], SPLITS)
    | dict.fromkeys(["partition", "rpartition"], PARTITIONS)
    | {
        "casefold": [Case(CLASSIFIED)],
        "isidentifier": [Case(CLASSIFIED)],
        "expandtabs": [Case(r"'a\tbcd\t\te\n\tf'", tabsize="3; 1; 0; -1")],
        "format": [
            Case(
                "'{}-{}'; '{1}{0}'; '{}{0}'; '{a}{a!r:>5}'; '{0[b]}{1[0]}'; '{{{}}}'; '{'; '}'; '{:{}}'; "
                "'{0:{1:{1}}}'; '{!a}'; '{!s:.2}'; '{!x}'; '{0[é]}'; '{é}'; '{0[b]x}'",
                calls="; 'é', 4; d, [1e20]; a='x'",
            )
        ],
        "format_map": [Case("'{a}-{b:02}'; '{q}'; '{}'", mapping="d; {}")],
        "join": [Case("', '", iterable="['a', 'b']; []; 'ab'; d; [1]; none; 1")],
        "removeprefix": [Case(STRINGS, prefix="'a '; ''; 1")],
        "removesuffix": [Case(STRINGS, affix="' a'; ''; 1")],
        "replace": [Case("'a1a1a'; ''", old="'a'; ''; 1", new="'é'; 2", count="1; 0; -1")],
        "splitlines": [Case(r"'a\nb\r\n\rc\x0cd\u2028e\n'; ''; 'a'", keepends=BOOLEANS)],
        "zfill": [Case("'-7'; '+'; 'é'; ''", width="4; 0; -1; '4'")],
    }
)
REFUSED_STRING_METHODS = {"encode": "", "maketrans": "'a', 'b'", "translate": "{97: 98}"}

LISTS = "[3, 1, 2, 1]; []"
LIST_METHODS = {
    "append": [Case(LISTS, object="1; none; [1]")],
    "clear": [Case(LISTS)],
    "copy": [Case(LISTS)],
    "count": [Case(LISTS, value="1; 1.0; 'a'")],
    "extend": [Case(LISTS, iterable="[1]; 'ab'; d; 1; none")],
    "index": [Case(LISTS, value="1; 9", start="2; -1; 99", stop="4; 3; -1; 99")],
    "insert": [Case(LISTS, index="1", object="'x'", calls="-1, 0; 99, 0; -99, 0; 'a', 0")],
    "pop": [Case(LISTS, index="0; -2; 4; -5; 'a'")],
    "remove": [Case(LISTS, value="1; 9")],
    "reverse": [Case(LISTS)],
    "sort": [Case(LISTS + "; ['b', 'A']; [1, 'a']", calls="; reverse=true; reverse=0; true", key="none")],
}
DICTS = "{'b': 1, 'a': none, 1: 2}; {}"
DICT_METHODS = {
    "clear": [Case(DICTS)],
    "copy": [Case(DICTS)],
    "fromkeys": [Case("{}", iterable="['a', 1]; 'ab'; [[]]; none", value="0")],
    "get": [Case(DICTS, key="'q'; 'a'; 'b'; 1.0; []", default="0; none")],
    "items": [Case(DICTS, suffix="| list")],
    "keys": [Case(DICTS, suffix="| list")],
    "pop": [Case(DICTS, key="'q'; 'a'; 1", default="0; none")],
    "popitem": [Case(DICTS)],
    "setdefault": [Case(DICTS, key="'q'; 'a'; []", default="0; none")],
    "update": [Case(DICTS, calls="; d; d, z=1; [('a', 1)]; [1]; none")],
    "values": [Case(DICTS, suffix="| list")],
}
