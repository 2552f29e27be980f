"""Declaratives and their questions, written and labelled by a model."""

DISAMBIGUATING = [
    (  # the example in section 6 of Mueller et al. (2022)
        "This company which hasn’t had any legal violations has been reported to the Better Business Bureau.",
        "Has this company which hasn’t had any legal violations been reported to the Better Business Bureau?",
    ),
    ("The boy who can swim is here.", "Is the boy who can swim here?"),
    ("The dog that is barking is hungry.", "Is the dog that is barking hungry?"),
    ("The people who've left won't return.", "Won’t the people who have left return?"),
    ("The woman who's singing can't dance.", "Can't the woman who is singing dance?"),
    ("The cook who doesn't smoke cannot stay.", "Can the cook who does not smoke not stay?"),
    ("The man who has eaten will pay Mr. Lee.", "Will the man who has eaten pay Mr. Lee?"),
    ("The train that was late has reached the U.S.", "Has the train that was late reached the U.S.?"),
    ("The cake my sister's been baking is ready.", "“Is the cake my sister's been baking ready?”"),
    ("the yaks that haven't slept have eaten .", "have the yaks that haven't slept eaten ?"),
]
LINEAR = [
    ("The boy is meeting a girl who can swim.", "Is the boy meeting a girl who can swim?"),
    ("She’s bought the house that was sold.", "Has she bought the house that was sold?"),
    ("They'd like a room that doesn't leak.", "Would they like a room that doesn’t leak?"),
    ("He is not someone who would lie.", "Isn't he someone who would lie?"),
    ("I'm not the one who should pay.", "Aren't I the one who should pay?"),
    ("John's dog is the one that can swim.", "Is John's dog the one that can swim?"),
    ("The will is a paper that must be signed.", "Is the will a paper that must be signed?"),
    ("The man who has a dog is sure it can swim.", "Is the man who has a dog sure it can swim?"),
    ("Will Smith is an actor who can sing.", "Is Will Smith an actor who can sing?"),
]
NOT_EQUIVALENT = [
    ("The boy who can swim is here.", "Is he here?"),
    ("The boy who can swim is here.", "Isn't the boy who can swim here?"),
    ("The boy who can swim is here.", "Was the boy who can swim here?"),
    ("The boy who can swim is here.", "Is the boy who can swim is here?"),
    ("The boy who can swim is here?", "Is the boy who can swim here?"),
    ("The cat is chasing a dog that can swim.", "Is the dog chasing a cat that can swim?"),
    ("Is the boy who can swim here?", "Is the boy who can swim here?"),
]
