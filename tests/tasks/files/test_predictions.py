import pytest

from headstart.infra.errors import InputError
from headstart.tasks.files import Prediction, read_predictions


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.txt", '\n"a, b\nc\td"\nNA\n\n', ["", '"a, b', 'c d"', "NA", ""]),
        ("a.txt", "prediction\n\x1b[32ma\x1b[0m\n", ["prediction", "a"]),
        ("a.txt", '{"city": "Oslo"}\n', ['{"city": "Oslo"}']),
        ("a.txt", "id\tprediction\n1\ta\n2\n", ["a", ""]),
        ("a.tsv", "prediction\na\n\nb\n", ["a", "", "b"]),
        ("a.csv", '"a, b"\n\nc\n', ["a, b", "", "c"]),
        ("a.csv", "Predictions\na\n", ["a"]),
        ("a.csv", "input,target,output\na,b,c\n", ["c"]),
        ("a.json", '["a b", ""]', ["a b", ""]),
        ("a.jsonl", '{"prediction": ""}\n{"prediction": null}\n', ["", ""]),
        ("a.jsonl", '{"predictions": [[1]], "predicted_tokens": [["a", "b"], ["c"]]}\n', ["a b"]),
    ],
)
def test_forms(save, name, content, texts):
    assert [prediction.text for prediction in read_predictions(save(name, content))] == texts


def test_sources_come_without_their_markers(save, workbook):
    expected = [Prediction("c", "a b")]
    ours = '{"source": "a b", "marker": "quest", "target": "d", "prediction": "c", "tags": []}\n'
    assert read_predictions(save("a.jsonl", ours)) == expected
    assert read_predictions(save("a.tsv", "source\tprediction\na b quest\tc\n")) == expected
    assert read_predictions(workbook([("source", "pred"), ("neg: a b", "c")]), markers=["neg"]) == expected
    assert read_predictions(save("a.txt", "c\n")) == [Prediction("c", None)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"source": "a", "target": "b"}\n', "line 1: there is no prediction among"),
        ("a.csv", "source,target\na,b\n", "there is no prediction among"),
        ("a.tsv", "a\tb\nc\td\n", "line 1: there are several columns and no header"),
        ("a.txt", "", "no predictions"),
    ],
)
def test_the_prediction_column_is_never_guessed(save, name, content, message):
    with pytest.raises(InputError, match=message):
        read_predictions(save(name, content))


def test_published_predictions(shared):
    blog = read_predictions(shared / "predictions/geo/seq2seq.jsonl")
    assert (len(blog), blog[0].text) == (280, "( lambda $ 0 e ( loc : t c0 $ 0 ) )")
    assert len(read_predictions(shared / "predictions/question-en/mt5-random.test.txt")) == 10_000
