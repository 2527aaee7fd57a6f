import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askance.questions.premises import read_question, read_statement
from askance.questions.words import plain

CASES = {
    "Is there a dog?": "",
    "How many dogs are there?": "",
    "How many dogs are on the sofa?": "sofa",
    "How many of the dogs are black?": "dog",
    "How many legs does the dog have?": "dog",
    "Is the bus red?": "bus",
    "Is the shirt orange?": "shirt",
    "Is the table wood?": "table",
    "Is the light on?": "light",
    "Is the bus red or blue?": "bus",
    "Where is the red bus?": "bus, red bus",
    "Where is the orange cat?": "cat, orange cat",
    "Where is the light blue car?": "car, light blue car",
    "Where is the orange?": "orange",
    "Where is the remote?": "remote",
    "Where is the sink?": "sink",
    "Where is the skis?": "ski",
    "Where is the wooden bench?": "bench, wooden bench",
    "Is the man wearing a hat?": "man",
    "Is the man wearing a red hat?": "man",
    "Does the woman have an umbrella?": "woman",
    "Is the man wearing a hat happy?": "man, hat, man wearing hat",
    "Why is the man holding an umbrella?": "man, umbrella, man holding umbrella",
    "Who is wearing a hat?": "hat",
    "What color is the dog's collar?": "dog, collar",
    "What color shirt is the man wearing?": "shirt, man",
    "What kind of dog is this?": "dog",
    "Which giraffe is taller?": "giraffe",
    "What is on the hot dog?": "hot dog",
    "What color are the teddy bears?": "teddy bear",
    "Where is the fire hydrant?": "fire hydrant",
    "What color is the cat on the sofa?": "cat, sofa, cat on sofa",
    "What is the dog on the sofa doing?": "dog, sofa, dog on sofa",
    "Is the cat on the sofa?": "cat, sofa",
    "Is the cat on the sofa black?": "cat, sofa, cat on sofa",
    "Is there a cat on the sofa?": "sofa",
    "What is the man putting on the plate?": "man, plate",
    "Who is the man in front of the bus?": "man, bus, man in front of bus",
    "Why is the man not wearing a helmet?": "man",
    "Why isn't the dog on the bed?": "dog, bed",
    "Why is there no dog?": "",
    "Where is the man without a hat?": "man",
    "Is this a cat or a dog?": "",
    "Is the animal a cat or a dog?": "animal",
    "Is this the kitchen?": "",
    "Is this soup?": "",
    "Is this red wine?": "",
    "If there is a dog, what color is it?": "",
    "If there is a dog, what color is the collar?": "",
    "What would the cat do if a dog came in?": "cat",
    "Is there a dog and what color is the dog?": "",
    "Describe the dog.": "dog",
    "Read the sign to me.": "sign",
    "Count the dogs.": "",
    "Could you please tell me what color the car is?": "car",
    "Can you tell me if there is a dog?": "",
    "Please tell me if the bus is red.": "bus",
    "Do you see a dog?": "",
    "Can you see any cars?": "",
    "Hi, I would like to know where the cat is, thanks.": "cat",
    "What color is the left side of the picture?": "",
    "What kind of weather is it?": "",
    "What is this?": "",
    "What is the name of the street?": "street",
    "What sound does a cow make?": "",
    "What is on the slice of pizza?": "pizza",
    "Which way is the arrow pointing?": "arrow",
    "Does the oven use gas?": "oven",
    "Where are my keys?": "key",
    "What are the men doing?": "man",
}


@pytest.mark.parametrize("style", [str, str.upper, plain], ids=["typed", "shouted", "spoken"])
@pytest.mark.parametrize("question", CASES)
def test_extracts_what_is_assumed(question, style):
    assert ", ".join(claim.text for claim in read_question(style(question)).claims) == CASES[question]


def test_what_is_named_but_not_assumed_is_asked():
    assert read_question("Is there a cat on the sofa?").asked == ("cat",)


def test_spans_point_into_the_question():
    question = "What’s on the big Hot Dogs?"
    assert [question[slice(*claim.span)] for claim in read_question(question).claims] == ["Hot Dogs", "big Hot Dogs"]


def test_a_caption_asserts_its_indefinites():
    texts = {claim.text for claim in read_statement("A black dog sitting on a couch.")}
    assert texts == {"dog", "black dog", "couch", "dog sitting on couch"}


@pytest.mark.parametrize(
    "question", ["¿De qué color es el perro?", "Wo ist der Hund?", "狗是什么颜色的", "Où est le chien ?"]
)
def test_other_languages_are_told_apart(question):
    assert not read_question(question).english


def test_english_is_taken_for_english():
    questions = [*CASES, "Where is the jalapeño?", "Is it 10, 20 or 30?"]
    assert [question for question in questions if not read_question(question).english] == []


WORDS = sorted({word for question in CASES for word in question.split()})


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.text(max_size=60) | st.lists(st.sampled_from(WORDS), max_size=14).map(" ".join))
def test_any_text_gives_claims_inside_it(question):
    for claim in read_question(question).claims:
        assert claim.noun
        assert 0 <= claim.span[0] < claim.span[1] <= len(question)
