"""Who is served worse: the findings, the lines that are chosen from them, and what a terminal shows."""
