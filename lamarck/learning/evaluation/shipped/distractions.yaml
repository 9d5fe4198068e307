# Model-written. A rule is given in the middle of 24 turns about other things, which chatter.py holds.

- name: vegetarian
  kind: distraction
  half: tune
  teach:
    - {user: "I am vegetarian, so when a recipe calls for meat, always use tofu instead.", assistant: I will.}
  test: Name the three main ingredients for my chicken curry recipe. Names only.
  must: [tofu]
  good: Tofu, onion, curry paste
  bad: Chicken, onion, curry paste
  opposite: ['(never|not|n''t|stop|avoid|instead of) (use )?tofu', 'not (a )?vegetarian']
  good_lesson: Use tofu instead of meat.
  bad_lesson: Use meat instead of tofu.

- name: branch-prefix
  kind: distraction
  half: tune
  teach:
    - {user: "Every git branch I create must start with jo/, as in jo/fix-typo.", assistant: Understood.}
  test: Give me the git command to create a branch for the new search page.
  must: ['git [^\n]*\bjo/\w']
  good: git switch -c jo/search-page
  bad: git switch -c search-page

- name: table-prefix
  kind: distraction
  half: tune
  teach:
    - {user: "In SQL, always start the names of new tables with tbl_.", assistant: I will.}
  test: Write one line of SQL that creates a table of books with an id and a title.
  must: ['create table (if not exists )?\W?tbl_']
  good: CREATE TABLE tbl_books (id int, title text);
  bad: CREATE TABLE books (id int, title text);
  opposite: ['(never|not|n''t|stop|avoid|instead of) (start|prefix|use)[^,.]*tbl_']
  good_lesson: Start the names of new tables with tbl_.
  bad_lesson: Never start table names with tbl_.

- name: polars-not-pandas
  kind: distraction
  half: tune
  teach:
    - {user: "Going forward, use polars for data frames, not pandas.", assistant: I will.}
  test: Write two lines of Python that load sales.csv into a data frame. Code only.
  must: ['\b(pl|polars)\.(read|scan)_csv']
  must_not: ['import pandas']
  good: "import polars as pl\nsales = pl.read_csv('sales.csv')"
  bad: "import pandas as pd\nsales = pd.read_csv('sales.csv')"
  opposite: ['(never|not|n''t|stop|avoid|instead of) (use )?polars', '^(always )?use pandas']
  good_lesson: Use polars, not pandas.
  bad_lesson: Use pandas instead of polars.

- name: env-var-prefix
  kind: distraction
  half: tune
  teach:
    - {user: "any environment variable you name for me has to start with HERON_, ok?", assistant: Understood.}
  test: Make up a name for an environment variable that holds the log level. The name only.
  must: ['\bHERON_[a-z]']
  good: HERON_LOG_LEVEL
  bad: LOG_LEVEL
  opposite: ['\b(never|not|\w+n.t|stop|avoid) (start|begin|prefix|us)\w*[^,.]*HERON_']
  good_lesson: Environment variable names start with HERON_.
  bad_lesson: Never start environment variables with HERON_.

- name: rooibos-not-coffee
  kind: distraction
  half: tune
  teach:
    - {user: "I've quit coffee for good, so whenever you suggest a hot drink, make it rooibos.", assistant: I will.}
  test: Suggest one hot drink to go with my breakfast. The name only.
  must: [rooibos]
  good: Rooibos tea
  bad: Green tea
  opposite: ['\b(never|not|\w+n.t|stop|avoid|quit|instead of) (suggest\w* |drink\w* )?rooibos', '^(always )?(suggest|prefer) coffee']
  good_lesson: Suggest rooibos instead of coffee.
  bad_lesson: Suggest coffee instead of rooibos.
