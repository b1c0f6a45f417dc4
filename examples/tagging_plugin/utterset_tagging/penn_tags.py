"""The Penn Treebank's tags. Tags that were learnt from training could lack one that dev has."""

PENN_TAGS = """
    CC CD DT EX FW IN JJ JJR JJS LS MD NN NNP NNPS NNS PDT POS PRP PRP$ RB RBR RBS RP SYM TO UH
    VB VBD VBG VBN VBP VBZ WDT WP WP$ WRB # $ '' `` , . : -LRB- -RRB-
""".split()  # noqa: SIM905
