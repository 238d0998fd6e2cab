"""Sort tickets into topics from one label each. Needs the `pretrained` extra."""

from keras_sae.estimators import SAEClassifier

tickets = {
    "I was charged twice for my subscription": "billing",
    "The parcel still has not arrived": "delivery",
    "I forgot my password and cannot sign in": "account",
    "Please refund the second payment": None,
    "Why is my invoice higher this month?": None,
    "Where is my package? It is a week late": None,
    "The courier left the box at the wrong house": None,
    "My login is locked after three tries": None,
    "How do I change my username?": None,
}
classifier = SAEClassifier(random_state=0).fit(list(tickets), list(tickets.values()))

new = ["You billed me the wrong amount", "My order never showed up", "I need to reset my password"]
for ticket, topic in zip(new, classifier.predict(new), strict=True):
    print(f"{topic}: {ticket}")
