"""From a grammar to a DataFrame that seaborn can plot: does a deeper LSTM move the main auxiliary more often?"""

from task import do_questions

import headstart


def learning_curves(out, steps=600):
    """Run the study, and return the main auxiliary's accuracy at each step, with a column for each swept setting."""
    task = do_questions()

    def move_main(sources):
        return [task.transform(source) for source in sources]

    study = {
        "seeds": [0, 1],
        "tasks": {"do": {"use": task, "train_size": 2000, "dev_size": 50, "test_size": 50, "gen_size": 50}},
        "train": {"max_steps": steps, "eval_every": "log", "learning_rate": 5e-3},
        "models": {
            "lstm": {"kind": "lstm", "embedding_size": 64, "hidden_size": 64, "layers": [1, 2]},
            "true-rule": {"kind": "function", "function": move_main},
        },
    }
    results = headstart.run(study, out)
    return results.frame("curves").query("split == 'gen' and metric == 'main_aux'")


if __name__ == "__main__":
    # To plot it: seaborn.lineplot(curves, x="step", y="value", hue="layers")
    curves = learning_curves("results/frames")
    print(curves.pivot_table("value", index="step", columns="layers"))
