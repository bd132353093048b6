"""The calls of Ansible's filters and tests that are compared with ansible-core.

Each plugin has a list of inputs and a list of argument lists, both separated by ` ; `. Every input is
combined with every argument list.
"""

VARIABLES = {
    "ports": [80, 443, 80],
    "users": [
        {"name": "ann", "groups": ["adm", "ops"], "ssh": {"keys": ["k1"]}},
        {"name": "bob", "groups": [], "ssh": {}},
    ],
    "config": {"b": [1, 2], "a": {"x": 1, "l": [1]}, "c": None},
    "unicode": "é😀\x7f<'&>\t\"\\",
    "large": 1e20,
}

SCALARS = "'a b' ; '' ; unicode ; 12 ; 1.5 ; large ; true ; none ; ports"
PATHS = "'/etc/a.tar.gz' ; 'a/b/' ; '/' ; '' ; '//a//b' ; '///a/../..' ; '.rc' ; 'a.d/..b' ; '../a/./../b.' ; 1 ; none"
WINDOWS_PATHS = r"'C:\\a\\b.txt' ; 'C:a' ; 'c:/' ; '\\\\h\\s\\d\\f' ; '\\\\h' ; '//?/UNC/h/s/f' ; 'a\\\\b\\' ; '' ; 'é:x' ; 1"
LISTS = "ports ; [] ; ['a', 'A', 1, 1.0] ; [{'a': 1, 'b': 2}, [1], 80] ; none ; 1"
OTHER_LISTS = "[443, 22, 22] ; [] ; ['a', true] ; [{'b': 2, 'a': 1}] ; b=ports ; none ; "
SUBSET_LISTS = "ports ; [] ; [80] ; ['a'] ; {'a': 1} ; none"
NUMBERS = "8 ; 1000 ; 0.5 ; 0 ; -8 ; true ; '8' ; none"
DOCUMENTS = (
    "config ; users ; [] ; {} ; unicode ; none ; [large, 0.00001, 1.0] ; {2: 1, 1: (1, 2)} ; 'nan' | float"
)
JSON_OPTIONS = (
    " ; indent=2 ; indent=0 ; indent=none ; indent='\\t' ; sort_keys=true ; sort_keys=false ; ensure_ascii=false"
    " ; allow_nan=false ; separators=(',', ':') ; skipkeys=true ; check_circular=false ; vault_to_text=true"
    " ; preprocess_unsafe=false ; nosuch=1"
)
YAML_DOCUMENTS = (
    "config ; users ; ports ; [] ; unicode ; none ; ['yes', '1', 'a: b', '', ' a', 'x\\ny', large]"
)
YAML_OPTIONS = (
    " ; 2 ; indent=8 ; sort_keys=false ; width=20 ; default_flow_style=true ; default_flow_style=false"
    " ; explicit_start=true, explicit_end=true"
)
SUBJECTS = r"'Web1\nweb22' ; '' ; 122 ; none"
FLAG_OPTIONS = (
    "'^web' ; '^web', ignorecase=true ; '^web', multiline=true ; '^web', true ; '^web', false, true ; '('"
)
URLS = (
    "'https://Me:p:w@Host.Example:8443/a/b?q=1#f' ; 'HTTP://[FD00::1]:80' ; 'file:///a' ; 'host:80/a' ; '/a?b#c?d'"
    " ; 'urn:a:b' ; '' ; '//u@h:' ; 'http://h:99999' ; 'http://[x' ; ' http://h/\\ta'"
)
TRUTH_VALUES = "'yes' ; ' No ' ; 'f' ; 'other' ; '' ; 0 ; 2 ; 0.0 ; [] ; [0] ; none ; true"
VERSIONS = "'1.10.0' ; '1.9' ; 1.9 ; '1.9.0-rc.1' ; '1.9.0+b' ; '1.09b2' ; 'v1.31.2+k3s1' ; '1!0.1.post1' ; '' ; none"
VERSION_OPTIONS = " ; ".join(
    [f"'1.9', '{operator}'" for operator in "== = eq != <> ne < lt <= le > gt >= ge ~".split()]
    + [f"'1.9.0', '<', version_type='{name}'" for name in "loose strict semver semantic pep440 other".split()]
    + ["'1.9'", "version='v1.31.10+k3s1', operator='lt'", "'1.9.0', 'eq', true", "'1.9.0', strict=false"]
    + ["'1.9.0', '==', none, 'semver'", "'1.9', strict=true, version_type='loose'", "''"]
)

FILTERS = {
    "b64decode": (
        "'w6k=' ; 'w6k=\\n' ; '' ; 'YQBiAA==' ; 'YQ'",
        " ; 'utf-8' ; urlsafe=true ; encoding='UTF8', urlsafe=false",
    ),
    "b64encode": (
        SCALARS + " ; '???>>>'",
        " ; 'utf-16-le' ; encoding='utf-8' ; urlsafe=true ; 'utf8', true ; 'x'",
    ),
    "basename": (PATHS, ""),
    "bool": (
        "'Yes' ; 'on' ; 'TRUE' ; '1' ; 1 ; 1.0 ; true ; 'no' ; 'off' ; '0' ; 0 ; 0.0 ; '' ; none",
        " ; 1",
    ),
    "checksum": (SCALARS, ""),
    "combinations": ("[1, 2, 3] ; [] ; 'ab' ; none", "0 ; 2 ; r=3 ; 4 ; -1 ; "),
    "combine": (
        "config ; {} ; [config, none, {'a': 1}] ; none ; 1",
        " ; config, list_merge='append' ; {'a': {'l': [2]}}, recursive=true ; {'d': 1}, {'d': 2, 'b': 3} ; 1"
        " ; {'a': 1}, {'a': {'y': 2}}, recursive=true ; {'b': [3]}, {'b': [3]}, list_merge='append' ; other=1 ; "
        + " ; ".join(
            f"{{'b': [2, 3], 'a': {{'l': [1], 'x': 1}}}}, recursive=true, list_merge='{mode}'"
            for mode in "replace keep append prepend append_rp prepend_rp other".split()
        ),
    ),
    "comment": (
        "'a' ; 'a\\n\\nb\\n' ; '' ; 1",
        " ; 'c' ; 'cblock' ; 'erlang' ; style='xml' ; 'other' ; decoration='; ' ; beginning='<', end='>'"
        " ; newline='\\r\\n' ; prefix='##', prefix_count=2 ; prefix='\\n' ; prefix='', postfix='' ; postfix_count=0",
    ),
    "commonpath": ("['/a/b/c', '/a//b/d'] ; ['a/./b', 'a/bc'] ; ['/a', '/b'] ; ['/a', 'a'] ; [] ; 'a'", ""),
    "dict2items": ("config ; {} ; ports ; none", " ; 'k', 'v' ; key_name='k' ; value_name='v'"),
    "difference": (LISTS, OTHER_LISTS),
    "dirname": (PATHS, ""),
    "extract": (
        "'a' ; 'z' ; -1",
        "config ; config, 'x' ; config, ['l', 0] ; container=users, morekeys='name'",
    ),
    "flatten": (
        "[1, [2, [none, 'null', ['None', (3, 4)]]], {'a': [1]}] ; [] ; none",
        " ; 1 ; 0 ; -1 ; levels=2 ; skip_nulls=false ; none, false",
    ),
    "from_json": (
        """'{"b": [1, -0, 0.1, 1E3, null], "a": "1 \\\\" 2", "b2": true}' ; '123456789012345678901234567890'"""
        """ ; '[NaN, -Infinity]' ; '{"a": 1, "b": 2, "a": 3}' ; '01' ; '1.' ; '' ; '{1: 2}' ; none ; ports""",
        "",
    ),
    "from_yaml": ("'a: [yes, 010, 1e3, ~]' ; '' ; 'a: [' ; 'a\\n---\\nb' ; none ; ports", ""),
    "from_yaml_all": (
        "'a: 1\\n---\\nb: 2' ; '# c\\n---\\n--- 1\\n...\\n---\\n' ; '---a' ; '' ; '[' ; none",
        "",
    ),
    "hash": (SCALARS, " ; 'md5' ; 'sha224' ; 'SHA256' ; hashtype='sha384' ; 'sha512' ; 'other'"),
    "human_readable": (
        "0 ; 1023 ; 1024 ; 1.5 ; 5000000000 ; large ; -2048 ; '1'",
        " ; true ; isbits=true ; unit='m'",
    ),
    "human_to_bytes": (
        "'1.5 GB' ; '2k' ; '1Mb' ; '3 kilobyte' ; '.5' ; 2.5 ; 10 ; '1b' ; '1KiB' ; '1.' ; '-1' ; '' ; none",
        " ; 'M' ; default_unit='K' ; isbits=true",
    ),
    "intersect": (LISTS, OTHER_LISTS),
    "items2dict": (
        "config | dict2items ; users ; [] ; [1] ; config",
        " ; 'name', 'groups' ; key_name='name', value_name='ssh' ; 'groups', 'name'",
    ),
    "log": (NUMBERS, " ; 2 ; base=10 ; 1 ; 0 ; none"),
    "mandatory": ("1 ; none ; nope", " ; 'why' ; msg='why'"),
    "md5": (SCALARS, ""),
    "normpath": (PATHS, ""),
    "path_join": ("['/a', 'b/', 'c'] ; ['a', '/b', ''] ; ('', 'a') ; 'a' ; [] ; ['a', 1] ; none", ""),
    "permutations": ("[1, 2, 3] ; [] ; none", " ; 0 ; 2 ; r=1 ; 4 ; -1"),
    "pow": (NUMBERS, "2 ; y=0.5 ; -1 ; 1000 ; "),
    "product": ("[1, 2] ; [] ; none", " ; ['a', 'b'] ; 'ab', [3] ; repeat=2 ; [3], repeat=0 ; repeat=-1"),
    "quote": (SCALARS + " ; 'a=b,c@d%+:./-_' ; '$a' ; 'é' ; '~'", ""),
    "regex_escape": (
        SCALARS + r" ; '^a.b*[c]-(d){1}+?|$#&~\n/_'",
        " ; 'posix_basic' ; re_type='python' ; 'other'",
    ),
    "regex_findall": (SUBJECTS, FLAG_OPTIONS + r" ; regex='(\\d)(\\d)?' ; 'b(\\d+)' ; "),
    "regex_replace": (
        SUBJECTS,
        r"'^web' ; '^web', 'x', true ; '^web', 'x', false, true ; '^web', ignorecase=true, multiline=true"
        r" ; pattern='\\d', replacement='x', count=1 ; '\\d', 'x', mandatory_count=3 ; '\\d', 'x', count=-1"
        r" ; '\\d', 'x', false, false, 2, 2 ; '\\d', 1 ; '\\d', none",
    ),
    "regex_search": (
        SUBJECTS,
        r"'^web' ; '^web', ignorecase=true ; regex='^web', multiline=true ; '(\\d)(x)?', '\\2', '\\1', '\\0'"
        r" ; '(?P<n>\\d+)', '\\g<n>' ; '(\\d)', true ; '(\\d)', '1' ; ",
    ),
    "rekey_on_member": (
        "users ; {'x': {'name': 1}, 'y': {'name': 1, 'z': 2}} ; [] ; ports ; 'a'",
        "'name' ; key='name', duplicates='overwrite' ; 'name', 'other' ; 'nosuch' ; 'groups'",
    ),
    "relpath": ("'/a/b/c' ; '/' ; '/a/../d/' ; '/a/b'", "'/a/b' ; start='/x/y' ; '/'"),
    "root": (NUMBERS, " ; 3 ; base=2 ; 0"),
    "sha1": (SCALARS, ""),
    "split": ("' a  b,c ' ; '' ; 1", " ; ',' ; ' ', 1 ; none, 1 ; sep=',' ; maxsplit=1 ; ''"),
    "splitext": (PATHS, ""),
    "subelements": (
        "users ; {'x': users[0]} ; [] ; ports ; 'a'",
        "'groups' ; 'ssh.keys' ; 'ssh.keys', true ; subelements=['ssh', 'keys'], skip_missing=true ; 'name'",
    ),
    "symmetric_difference": (LISTS, OTHER_LISTS),
    "ternary": (
        "true ; 0 ; 'no' ; [] ; none",
        "1, 2 ; 1, 2, 3 ; true_val=1, false_val=none, none_val=none ; 1",
    ),
    "to_json": (DOCUMENTS, JSON_OPTIONS + " ; 2"),
    "to_nice_json": (DOCUMENTS, JSON_OPTIONS + " ; 2, false"),
    "to_nice_yaml": (YAML_DOCUMENTS, YAML_OPTIONS),
    "to_uuid": (SCALARS, " ; '11111111-2222-3333-4444-555555555555' ; namespace='" + "a" * 32 + "' ; 'x'"),
    "to_yaml": (YAML_DOCUMENTS, YAML_OPTIONS),
    "type_debug": (SCALARS + " ; config", ""),
    "union": (LISTS, OTHER_LISTS),
    "unique": ("ports ; ['a', 'A'] ; []", " ; true ; case_sensitive=false ; attribute=none"),
    "urldecode": ("'a+b%20%C3%A9' ; '%zz%' ; '%ff' ; '' ; 1", ""),
    "urlsplit": (URLS, " ; 'hostname' ; query='port' ; 'other'"),
    "win_basename": (WINDOWS_PATHS, ""),
    "win_dirname": (WINDOWS_PATHS, ""),
    "win_splitdrive": (WINDOWS_PATHS, ""),
    "zip": ("ports ; [] ; none", " ; 'ab' ; ports, 'abcd' ; 'abc', strict=true ; 1"),
    "zip_longest": ("ports ; [] ; none", " ; 'ab' ; [], 'abcd', fillvalue=0"),
}

TESTS = {
    "abs": (PATHS, ""),
    "all": ("ports ; [] ; [1, 0] ; none", ""),
    "any": ("ports ; [] ; [none, ''] ; none", ""),
    "contains": ("ports ; 'abc' ; config ; none", "80 ; 'a' ; value='bc' ; "),
    "falsy": (TRUTH_VALUES, " ; true ; convert_bool=true"),
    "is_abs": (PATHS, ""),
    "isnan": ("'nan' | float ; 1.5 ; 'nan' ; none", ""),
    "issubset": (SUBSET_LISTS, "[443, 80] ; ['a'] ; []"),
    "issuperset": (SUBSET_LISTS, "[443, 80] ; ['a'] ; []"),
    "match": (SUBJECTS, FLAG_OPTIONS + " ; pattern='eb|1'"),
    "nan": ("'nan' | float ; 1.5 ; 'nan' ; none", ""),
    "regex": (
        SUBJECTS,
        FLAG_OPTIONS
        + " ; pattern='2', match_type='match' ; '1|122', false, false, 'fullmatch' ; 'a', match_type='x'",
    ),
    "search": (SUBJECTS, FLAG_OPTIONS + " ; pattern='eb|1'"),
    "subset": (SUBSET_LISTS, "[443, 80] ; ['a'] ; []"),
    "superset": (SUBSET_LISTS, "[443, 80] ; ['a'] ; []"),
    "truthy": (TRUTH_VALUES, " ; true ; convert_bool=true"),
    "uri": (URLS, " ; ['https'] ; schemes=['http', 'file']"),
    "url": (URLS, " ; ['https'] ; schemes=['http', 'file']"),
    "urn": (URLS, ""),
    "version": (VERSIONS, VERSION_OPTIONS),
    "version_compare": ("'1.9' ; '2.0.0'", VERSION_OPTIONS),
}

# Calls with a result in both, for which the tables above have no suitable combination.
OTHER_EXPRESSIONS = [
    "'6QA=' | b64decode('utf-16-le')",
    "'Pz8_Pj4-' | b64decode(urlsafe=true)",
    "'a/b' | relpath('a/c')",
    "['a', 'b'] | map('extract', config) | list",
    "['/a/b', 'c/d'] | map('basename') | list",
    "users | selectattr('groups', 'contains', 'ops') | map(attribute='name') | list",
    "users | unique(attribute='name') | list",
    "['1.10', '1.2'] | select('version', '1.9', '>') | list",
    "dict(['a', 'b'] | zip(ports))",
]

# These convert their input to a string, so a null input is an error in a node file.
STRING_FILTERS = """
b64encode checksum hash md5 regex_escape regex_findall regex_replace regex_search sha1 to_uuid
""".split()

# Calls from the tables above with an invalid argument that Ansible happens not to read. Here they must fail.
INVALID_CALLS = [
    "(none) | combine(1)",
    "(none) | combine({'b': [2, 3], 'a': {'l': [1], 'x': 1}}, recursive=true, list_merge='other')",
    "(1) | combine()",
    "([]) | difference(none)",
    "([]) | intersect(none)",
    "(none) | product([3], repeat=0)",
]

# Ansible has a result for these, but it is unreliable or is not implemented. Here they must fail.
REFUSED_EXPRESSIONS = [
    "'ture' | bool",
    "'1.0' | bool",
    "2 | bool",
    "'a' | hash('sha3_256')",
    "'a' | b64encode('latin-1')",
    "'Y!Q==' | b64decode",
    "'/a' | relpath",
    "1 | human_readable(unit='KB')",
    "'a' | comment(decoratoin='; ')",
    "'a' | regex_search('a', ignore_case=true)",
    r"'a' | regex_search('\\N{DIGIT ONE}')",
    "'a' | regex_findall('(a*)+')",
    "'a' | regex_findall('(?=(?:|a){0,2})')",
    "'ı' is match('i', ignorecase=true)",
    "('9' * 40) | from_json",
    "config | to_yaml(default_style='\"')",
]

# Python's syntax, separated by white space. Each is applied to each of `PATTERN_SUBJECTS`.
PATTERNS = r"""
\<a\> \Aa b\Z b$ $ ^ (?m)$ (?m)^ (?m)^.*$ .* .*? (?s).+ x* |a a| \b a\B \w+ \W \d+ \D\S \s+ (?a)\w+ (?a)\s (?a:\b).
[[:alpha:]]+ [a&&b] [a~~b] [+--] []a] [^]a] [a-] [\w-] [\w-a] [b-a] [\b] [^\W\d] [\s\S] [\101-\x62] [[] [a [\A] [\8]
a{ a{} a{,} a{,1} a{2} a{1,}? a{2,1} a{x} {1} a** a*+a a++ a?? ^* (?>a+)b (?i)A (?i:A)B (?i)(?-i:A) a(?i) (?i)[^A]
(?x)a\ b#c (?x)[#]|\# (?#c)a a(?#c)+ (?P<n>a)(?P=n) (?P<n>a)(b)?\1 (?<n>a) (?P<1>a) (?P<n>a)(?P<n>b) (a)\2 (a\1)
(a)?(?(1)b|\d) (?P<n><)?a(?(n)>) (?<=a)b (?<!a)b a(?=b) a(?!b) (a)|(b) (a+)* (a*)? (.)\1+ (a|ab)(c|bcd)? () (?:) ( ) \ (?
\141 \0 \x61 \x6 \u00e9 \U000000e9 \h \e \G \K \p{L} \k<n> \- \/ \é \n \t é (?i)É (?i)(a)\1 (?u)\w # &
""".split()
PATTERN_SUBJECTS = ["<a> aab\n", "a b{}]-[,:#&A1\n\nab", "é²e\u0301 ٣a\x1c\u00a0b", ""]
REPLACEMENTS = r"""
\1\2 \g<1>0 \g<n> \g<0> \10 \3 \g<x> \g<1 \g \0 \012 \101 \400 \n\t\a\b \\ \\1 \. \- \d \x41 $1 ${n} & \ é\é
""".split()
