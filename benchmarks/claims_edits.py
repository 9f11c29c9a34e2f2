"""Rules that reverse or paraphrase top-rated answers, for `claims.py`.

The rules are specific to each item, so training must never import them. An edit maps a text to the
edited text, or to None if it does not apply. The edits are synthetic and model-labelled.
"""

import re
import zlib

REVERSAL_KINDS = ("names", "antonyms", "negation", "numbers")
PARAPHRASE_KINDS = (
    "synonyms",
    "reordering",
    "converse",  # Both the names and the direction are swapped.
    "double_negation",  # The opposite claim is negated.
    "rejected_idea",
    "units",
)
REJECTION_TEMPLATES = (
    "At first I thought that {claim}, but that is wrong. {text}",
    "Some people might say that {claim}. I disagree. {text}",
    "{text} It would be a mistake to say that {claim}.",
)
# ASAP-SAS transcribes a paragraph break as ^p, and often omits the space after a period.
SENTENCE_BOUNDARY = re.compile(r"(?<=[.?!])(?=\s|[A-Z])|(?=\^[pP])")


def build_substitution(replacements, *, min_count=1, requires="", excludes=None):
    """Return an edit that applies all `replacements` in one pass, ignoring case.

    Args:
        replacements: Templates by pattern. A pattern matches whole words, and earlier ones win.
        min_count: The edit does not apply with fewer matches.
        requires: A pattern that the text must contain.
        excludes: A pattern that the text must not contain.
    """
    rules = [(re.compile(rf"\b(?:{p})\b", re.IGNORECASE), t) for p, t in replacements.items()]

    def substitute(text):
        if not re.search(requires, text, re.IGNORECASE):
            return None
        if excludes and re.search(excludes, text, re.IGNORECASE):
            return None
        matches = [(match, t) for pattern, t in rules for match in pattern.finditer(text)]
        edited, offset, count = "", 0, 0
        for match, template in sorted(matches, key=lambda pair: pair[0].start()):
            if match.start() >= offset:
                edited += text[offset : match.start()] + copy_case(match[0], match.expand(template))
                offset, count = match.end(), count + 1
        return edited + text[offset:] if count >= min_count else None

    return substitute


def copy_case(source, replacement):
    if source.isupper() and len(source) > 1:
        return replacement.upper()
    if source[0].isupper() and not replacement[1:2].isupper():
        return replacement[0].upper() + replacement[1:]
    return replacement


def build_swaps(*word_pairs):
    """Return replacements that exchange the words of each pair, and keep a plural suffix."""
    return {
        f"{source}(s?)": rf"{target}\1"
        for pair in word_pairs
        for source, target in (pair, pair[::-1])
    }


def compose_edits(first_edit, second_edit):
    return lambda text: (edited := first_edit(text)) and second_edit(edited)


def restrict_edit(edit, is_selected):
    """Return an edit of the selected sentences. It applies only if `edit` applies to them all."""

    def edit_sentences(text):
        sentences = [edit(s) if is_selected(s) else s for s in SENTENCE_BOUNDARY.split(text)]
        return None if None in sentences else "".join(sentences)

    return edit_sentences


def add_rejected_claim(text, claim):
    template = REJECTION_TEMPLATES[zlib.crc32(text.encode()) % len(REJECTION_TEMPLATES)]
    return template.format(claim=claim, text=text.strip().removesuffix(".") + ".")


def build_rejection(claim):
    return lambda text: add_rejected_claim(text, claim)


# ASAP-SAS 1: the information that is needed to replicate an experiment.


def build_need_edit(template):
    edit = build_substitution(
        {r"(?:(?:would|will) )?(also )?(?:need|have|want|like) to know": template},
        requires=r"know(\W+\w+){6}",
        excludes=r"\b(needed|not|to need|actually|may)\b|n't",
    )
    return restrict_edit(edit, lambda sentence: len(sentence.split()) > 3)


REPLICATION_EDITS = {
    "antonyms": build_need_edit(r"could \1ignore"),
    "negation": build_need_edit(r"would \1not need to know"),
    "synonyms": build_substitution(
        {
            "need to know": "have to find out",
            "replicate": "repeat",
            "experiment": "investigation",
            "amount of": "quantity of",
            "container(s?)": r"vessel\1",
            "type of": "sort of",
        },
        min_count=2,
    ),
    "double_negation": build_need_edit(r"could \1not manage without knowing"),
    "rejected_idea": build_rejection("the amount of vinegar does not matter"),
}

# ASAP-SAS 2: plastic B stretched the most (22 and 23 mm), and A the least (10 and 12 mm).

PLASTIC = r"(?:(?:plastic|polymer|sample|type) )+[\"']?(?-i:[ABb]|(?<=ype )a)\b[\"']?"
PLASTIC_LABEL = re.compile(r"(?<=[a-z,] )[AB]\b(?!\))|(?<=ype )[ab]\b|(?<=stic )b\b|(?<=\")[AB]\b")
SUPERLATIVE = (
    r"\b(most|(?<!at )least|more|less|best|worst|(high|low|great|long|strong|th|chi)est)\b"
)
STRETCHES_MOST = (
    rf"(?:the )?({PLASTIC})(?<=B) (?:stret?ched the (?:most|furthest|farthest)"
    r"|(?:is|was) the (?:most stret?ch[aiy]\w*|stretchiest)(?: plastic| polymer)?"
    r"|ha[sd] the (?:most|greatest|highest|best) stret?ch[ai]\w*)"
    r"(?: (?:out )?of (?:all )?the (?:four |4 )?(?:plastics|polymers))?(?=[.,]| in both| and)"
)


def is_conclusion(sentence):
    return bool(
        re.search(PLASTIC, sentence, re.IGNORECASE)
        and re.search(SUPERLATIVE, sentence, re.IGNORECASE)
    )


def swap_plastic_labels(text):
    if not is_conclusion(text):
        return None
    return PLASTIC_LABEL.sub(lambda match: match[0].translate(str.maketrans("ABab", "BAba")), text)


def move_conclusion_last(text):
    """Move the sentences before the first improvement to the end, if no list marker orders them."""
    sentences = [sentence.strip() for sentence in SENTENCE_BOUNDARY.split(text)]
    index = next((i for i, s in enumerate(sentences) if "improve" in s), 0)
    if not index or not text.endswith(".") or re.search(r"(^|\s)[abAB12][.)]|\^[pP]", text):
        return None
    return " ".join(sentences[index:] + sentences[:index]).strip()


def convert_to_centimeters(text):
    number = r"\d+(?:\.\d+)?"

    def convert_match(match):
        return re.sub(number, lambda value: f"{float(value[0]) / 10:g}", match[1]) + " cm"

    pattern = rf"\b({number}(?: ?(?:and|to|&|-) ?{number})?) ?(?:mm|millimeters)\b"
    edited = re.sub(pattern, convert_match, text)
    # A measurement without a unit would be read as centimeters.
    return None if re.search(r"\b(?<!\.)[12]\d\b", edited) else edited


POLYMER_EDITS = {
    "names": swap_plastic_labels,
    "antonyms": restrict_edit(
        build_substitution(
            build_swaps(("more", "less"), ("best", "worst"), ("highest", "lowest"))
            | {
                "most|f[au]rthest": "least",
                "(?<!at )least": "most",
                "greatest": "smallest",
                "longest": "shortest",
                "strongest": "weakest",
                "weakest": "strongest",
                "stretchiest": "least stretchy",
            },
            excludes="improve|should",
        ),
        is_conclusion,
    ),
    "negation": restrict_edit(
        build_substitution(
            {
                rf"({PLASTIC}) (is|was)": r"\1 \2 not",
                rf"({PLASTIC}) ha[sd](?= the| more| a)": r"\1 does not have",
                rf"({PLASTIC}) stret?che[sd]": r"\1 did not stretch",
            },
            excludes=r"\b(because|since|which|therefore)\b",
        ),
        is_conclusion,
    ),
    "numbers": build_substitution(
        {
            f"{true_value}( ?mm)?": rf"{false_value}\1"
            for true_value, false_value in {22: 6, 23: 7, 10: 35, 12: 38}.items()
        },
        requires=r"\b(22|23|10|12) ?mm",
    ),
    "synonyms": build_substitution(
        {
            "stret?chability": "ability to stretch",
            "stret?ched": "extended",
            "conclude": "infer",
            "experiment": "investigation",
            "improved": "strengthened",
            "amount of": "quantity of",
            "the same": "the exact same",
        },
        min_count=2,
    ),
    "reordering": move_conclusion_last,
    "converse": build_substitution({STRETCHES_MOST: r"the other plastics stretched less than \1"}),
    "double_negation": build_substitution(
        {STRETCHES_MOST: r"there is no plastic that \1 did not beat in stretchability"}
    ),
    "rejected_idea": build_rejection("plastic type A stretched the most"),
    "units": convert_to_centimeters,
}

# ASAP-SAS 3: pandas and koalas are specialists, and pythons are generalists.

COPULA = r"(is|are)(?: both)?( an?| considered)?"
SPECIES_EDITS = {
    "names": build_substitution(build_swaps(("panda", "python")), min_count=2),
    "antonyms": build_substitution(build_swaps(("specialist", "generalist")), min_count=2),
    "negation": build_substitution(
        {
            rf"{COPULA} (specialists?|generalists?|similar|different)": r"\1 not\2 \3",
            r"can (eat|live|survive|adapt)": r"cannot \1",
        },
        min_count=3,
        requires=rf"{COPULA} (specialist|generalist)",
    ),
    "synonyms": build_substitution(
        {
            "eat(s?)": r"consume\1",
            "similar to": "much like",
            "different from": "unlike",
            "variety": "range",
            "exclusively": "entirely",
            "(type|kind) of": "sort of",
            "adapt": "adjust",
        },
        min_count=2,
    ),
    "converse": build_substitution(
        build_swaps(("panda", "koala"), ("China", "Australia"))
        | {"bamboo": "eucalyptus", "eucalyptus(?: leaves)?": "bamboo"},
        requires="bamboo.*eucalyptus",
        excludes="chinese|australian|\"|''",
    ),
    "double_negation": build_substitution(
        {
            rf"{COPULA} specialist(s?)": r"\1\2 specialist\3, not generalist\3",
            r"can (eat|live|survive|adapt)": r"never fail to \1",
        },
        requires=r"(pythons|they) can (eat|live|survive|adapt)",
    ),
    "rejected_idea": build_rejection("pythons are specialists and pandas are generalists"),
}

# ASAP-SAS 5: the steps of protein synthesis.

PROCESS_VERBS = "travel|move|enter|read|bring|bind|bond|connect|link|form|pair|add|code|find|take"
PROTEIN_EDITS = {
    "names": build_substitution(
        build_swaps(("mRNA", "tRNA")), min_count=3, requires="mRNA.*tRNA|tRNA.*mRNA"
    ),
    "antonyms": build_substitution(
        build_swaps(("start", "stop"))
        | {
            "(?:leaves|exits)(?= the nucleus)": "enters",
            "leaving(?= the nucleus)": "entering",
            "enters": "leaves",
            "(travels|goes|moves) to": r"\1 away from",
            "(?<!peptide )(?:attaches|connects|binds|bonds) (?:to|with)": "detaches from",
            "(?:attach|connect|bind|bond) (?:to|with)": "detach from",
            "(?:bonded|linked|joined|connected) together": "split apart",
            "brings|carries": "removes",
        },
        min_count=3,
    ),
    "negation": build_substitution(
        {
            rf"(RNA|\wRNA|ribosome|it)( then)? ({PROCESS_VERBS})s": r"\1\2 does not \3",
            r"(RNA|\wRNA|ribosome|it)( then)? (attach|match|go)es": r"\1\2 does not \3",
            r"(\wRNA|it) carries": r"\1 does not carry",
            rf"(acids|\w*codons|they) ({PROCESS_VERBS}|attach|match)": r"\1 do not \2",
            r"(is|are)( then)? (\w{3,}ed|read|made)": r"\1\2 not \3",
        },
        min_count=3,
    ),
    "synonyms": build_substitution(
        {
            "travels|goes": "moves",
            "leaves(?= the)": "exits",
            "attaches": "binds",
            "brings": "delivers",
            "chain": "string",
            "bonded|linked": "joined",
            "is reached": "is encountered",
            "continues": "carries on",
        },
        min_count=2,
    ),
    "double_negation": build_substitution(
        {rf"(\wRNA|ribosome) ({PROCESS_VERBS})s": r"\1 never fails to \2"}
    ),
    "rejected_idea": build_rejection("the mRNA stays in the nucleus"),
}

# ASAP-SAS 7: a trait of Rose, with evidence from the story.

TRAITS = {  # The synonym and the antonym of each trait.
    "caring": ("compassionate", "uncaring"),
    "thoughtful": ("considerate", "thoughtless"),
    "considerate": ("thoughtful", "inconsiderate"),
    "compassionate": ("caring", "cruel"),
    "responsible": ("dependable", "irresponsible"),
    "hard[- ]?working": ("diligent", "lazy"),
    "selfless": ("generous", "selfish"),
    "helpful": ("supportive", "unhelpful"),
    "hopeful": ("positive", "hopeless"),
    "optimistic": ("hopeful", "pessimistic"),
}
TRAIT_COPULA = r"(Rose|she) is(?: very| really)?"
# An edit of one trait in a list would leave the others true.
TRAIT_LIST = r"({0})(,| and) (?!she)|(,|and) ({0})".format("|".join(TRAITS))


def correct_articles(text):
    text = re.sub(r"\ba (?=un|in|ir)", "an ", text)
    return re.sub(r"\ban (?=hopeful|pessimistic)", "a ", text)


TRAIT_EDITS = {
    "names": build_substitution(build_swaps(("Rose", "Anna")), requires=r"^\W*(\w+\W+){0,8}Rose"),
    "antonyms": compose_edits(
        build_substitution(
            {trait: antonym for trait, (_, antonym) in TRAITS.items()}, excludes=TRAIT_LIST
        ),
        correct_articles,
    ),
    "negation": build_substitution(
        {rf"{TRAIT_COPULA}( a)?(?: very)? ({'|'.join(TRAITS)})(?! and|,)": r"\1 is not\2 \3"}
    ),
    "synonyms": compose_edits(
        build_substitution({trait: synonym for trait, (synonym, _) in TRAITS.items()}),
        correct_articles,
    ),
    "double_negation": build_substitution(
        {
            rf"{TRAIT_COPULA} {trait}(?! and|,)": rf"\1 is never {antonym}"
            for trait, (_, antonym) in TRAITS.items()
        }
    ),
    "rejected_idea": build_rejection("Rose is selfish and lazy"),
}

# Beetle: answers of one clause, about terminals or paths in a circuit.

MULTIPLE_CLAUSES = (
    r"\b(but|so|if|when|which|that|only)\b|[.,;-] \w{2}|\b(is|are|was|were)\b.*\bis\b"
)
toggle_negation = build_substitution(
    {
        r"(is|are|was|were) not": r"\1",
        r"(is|was) no(?= gap| connection)": r"\1 a",
        r"(is|was) a(?= gap| connection)": r"\1 no",
        r"(is|are|was|were)(?: still| both| all)?": r"\1 not",
    },
    excludes=rf"{MULTIPLE_CLAUSES}|\b(is|are|was|were)\b.*\b(are|was|were)\b",
)
swap_polarity = build_substitution(build_swaps(("positive", "negative")), excludes=MULTIPLE_CLAUSES)
reverse_connection = build_substitution(
    {
        r"sep[ae]rated?(?: by a gap)? from": "connected to",
        r"sep[ae]rated(?: by a gap)?": "connected",
        r"(?:directly )?connected (?:to|with)": "separated from",
        "connected": "separated",
        "gap between": "connection between",
    },
    excludes=MULTIPLE_CLAUSES,
)
reverse_path = build_substitution(
    {
        r"(?:the same|one)(?: closed)? paths?": "different paths",
        r"(?:different|sep[ae]rate)( closed)? paths": r"the same\1 path",
    },
    excludes=MULTIPLE_CLAUSES,
)
reverse_closure = build_substitution(
    {r"a closed (path\w*|circuit)": r"an open \1", r"closed (path\w*|circuit)": r"open \1"},
    excludes=rf"{MULTIPLE_CLAUSES}|\b(not|own|different|sep[ae]rate)\b",
)
TERMINAL = r"(?:the )?(?:positive|negative)(?: battery)? terminal|terminal \d"


def build_circuit_edits(reverse_claim):
    def reject_reversed_claim(text):
        claim = toggle_negation(text) and reverse_claim(text)
        return claim and add_rejected_claim(text, re.sub(r"^because |\.$", "", claim.lower()))

    return {
        "antonyms": reverse_claim,
        "negation": toggle_negation,
        "synonyms": build_substitution(
            {
                "connected": "joined",
                "gap": "break",
                "sep[ae]rated from": "cut off from",
                "closed path(s?)": r"complete loop\1",
                "path(s?)": r"loop\1",
                "contained": "located",
            }
        ),
        "double_negation": compose_edits(reverse_claim, toggle_negation),
        "rejected_idea": reject_reversed_claim,
    }


TERMINAL_EDITS = build_circuit_edits(reverse_connection) | {
    "names": swap_polarity,
    "converse": compose_edits(swap_polarity, reverse_connection),
    "reordering": build_substitution(
        {
            rf"({TERMINAL})( and | is (?:not )?(?:connected to|sep\w+(?: by a gap)? from) )"
            rf"({TERMINAL})": r"\3\2\1"
        }
    ),
}

EDITS_BY_ITEM = {
    "1": REPLICATION_EDITS,
    "2": POLYMER_EDITS,
    "3": SPECIES_EDITS,
    "5": PROTEIN_EDITS,
    "7": TRAIT_EDITS,
    "gap": TERMINAL_EDITS,
    "connected": TERMINAL_EDITS,
    "closed_path": build_circuit_edits(reverse_closure),
    "same_path": build_circuit_edits(reverse_path),
}


def apply_edit(item, kind, text):
    """Return the edited text, or None if `item` has no such edit or it does not change `text`."""
    edit = EDITS_BY_ITEM[item].get(kind)
    edited = edit and edit(text)
    return edited if edited and edited != text else None
