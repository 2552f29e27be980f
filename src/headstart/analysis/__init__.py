"""From the tidy DataFrames of a study's runs to those of its summaries, verdicts and comparisons."""
