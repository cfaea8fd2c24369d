"""Numbers that kernels and their callers agree on. This module does not import Numba."""

# Kernels may read this many bytes past the end of a text.
PADDING = 64

# What `inspect_texts` finds.
FINE, NOT_UTF8, BLANK = range(3)

# A trie node is four int32s. SCORE is a float32, and CHILDREN has bit `code % 32` set for each child.
PARENT, BASE, SCORE, CHILDREN, NODE_SIZE = range(5)
FREE, ROOT = -2, -1

# A character table holds `value << FLAG_BITS | flags` for each code point; the last entry serves all higher ones.
FLAG_BITS = 4

# Unigram flags. The value is the character's code, or for a MAPPED one its place in the replacements.
MAPPED, FOLLOWER, JOINER, TRICKY = 1, 2, 4, 8
# Unigram codes that come before the alphabet's.
UNKNOWN, WORD_START, SPACE, LITERAL_MARK, FIRST_CODE = range(5)
# How a text came out of the Unigram kernel.
DONE, NEEDS_NORMALIZER, NEEDS_LIBRARY = range(3)
# Any path through a piece with this score wins, which sends its text to the library.
POISON = 1e30
# Where a word-start mark lies in its text: at the first or last of the spaces before the word, or at the word itself.
AT_FIRST_SPACE, AT_LAST_SPACE, AT_WORD = range(3)
MAX_WORD_CHARS = 1 << 14
WORDS_AT_ONCE = 64
# A memo entry is one cache line: a 32-byte key, seven ids and a tag.
MEMO_ENTRIES = 1 << 18

# The label of a critical error.
WORST_LABEL = 3

# Legacy flags: whitespace, ends a token, is a token by itself, is trimmed from a token's edges.
WHITESPACE, BREAK, ALONE, TRIMMED = 1, 2, 4, 8
# Which empty tokens a legacy tokenizer keeps.
KEEP_NONE, KEEP_ALL, KEEP_IF_ONLY = range(3)
