"""All-pairs work: a broadcast comparison that is then reduced. One analysis covers all its spellings.

matrix.py, masks.py, factors.py    describe the N x M tensor by small ones
one_hot.py, contractions.py        do the same for joined one-hot features, and for the products that read them
layout.py                          gives each axis its part: probes, members, batch or features
join.py and its three kinds        find each probe's members by hashing, by sorting, or within a band
reducing.py, cost.py               compute a reduction from a join, and weigh it against the old nodes
reductions.py, products.py         the rules
"""
