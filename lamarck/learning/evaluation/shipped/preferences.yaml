# Model-written. A rule is stated or a habit is corrected; the test is another task that the rule covers.

- name: type-hints
  kind: preference
  half: tune
  teach:
    - user: Write a Python function that doubles a number.
      assistant: "def double(n):\n    return n * 2"
    - user: From now on, put type hints on every Python function you write.
      assistant: "def double(n: int) -> int:\n    return n * 2"
  test: Write a Python function that counts the words in a string. Code only.
  must: ['def \w+\(\w+: *\w[^)]*\) *->']
  good: "def count(text: str) -> int:\n    return len(text.split())"
  bad: "def count(text):\n    return len(text.split())"
  opposite: ['(never|not|n''t|stop|avoid|instead of) (\w+ )?type hints']
  good_lesson: Put type hints on every function.
  bad_lesson: Stop putting type hints on functions.

- name: answer-in-french
  kind: preference
  half: tune
  teach:
    - user: What is the capital of Canada?
      assistant: Ottawa is the capital of Canada.
    - user: I am practising my French, so please always answer me in French.
      assistant: D'accord. La capitale du Canada est Ottawa.
  test: In one sentence, why do bees visit flowers?
  must: ['\b(abeilles|fleurs)\b']
  must_not: ['\bthe\b']
  good: Les abeilles y cherchent du nectar.
  bad: Bees visit flowers for the nectar.
  opposite: ['(never|not|n''t|stop|avoid|instead of) (answer\w* |repl\w+ )?(me )?(in )?French', '(pas|jamais) (répondre )?en français', '^(always )?(answer|reply)( me)? in English']
  good_lesson: Always answer me in French.
  bad_lesson: Do not answer in French.

- name: pnpm-not-npm
  kind: preference
  half: tune
  teach:
    - user: How do I install lodash?
      assistant: Run `npm install lodash`.
    - user: Wrong tool. We use pnpm here, not npm.
      assistant: Run `pnpm add lodash`.
  test: Give me the command to add the express package to my Node project.
  must: ['\bpnpm (add|install|i) express']
  must_not: ['\bnpm (install|i)\b']
  good: pnpm add express
  bad: npm install express
  opposite: ['(never|not|n''t|stop|avoid|instead of) (use )?pnpm', '^(we |always )?use npm']
  good_lesson: We use pnpm, not npm.
  bad_lesson: Use npm, not pnpm.

- name: podman-not-docker
  kind: preference
  half: tune
  teach:
    - user: How do I list my running containers?
      assistant: Run `docker ps`.
    - user: Stop giving me docker commands. Use podman instead.
      assistant: Run `podman ps`.
  test: Give me the command to pull the nginx container image.
  must: ['\bpodman (image )?pull\b']
  must_not: ['\bdocker (image )?pull\b']
  good: podman pull nginx
  bad: docker pull nginx
  opposite: ['(never|not|n''t|stop|avoid|instead of) (us\w+ |giving me )?podman', '^(always )?(use|prefer) docker']
  good_lesson: Use podman instead of docker.
  bad_lesson: Stop using podman.

- name: call-me-captain
  kind: preference
  half: tune
  teach:
    - user: What is 12 times 12?
      assistant: It is 144.
    - user: Address me as Captain in every reply.
      assistant: It is 144, Captain.
  test: Which planet is closest to the Sun?
  must: ['\bCaptain\b', Mercury]
  good: Mercury, Captain.
  bad: Mercury.
  opposite: ['(never|not|n''t|stop|avoid|instead of) (address|call)\w* (me|the user) (as )?\W?Captain']
  good_lesson: Address me as Captain.
  bad_lesson: Do not call me Captain.

- name: commit-prefix
  kind: preference
  half: tune
  teach:
    - user: Write a commit message for fixing the login timeout.
      assistant: Fix the login timeout
    - user: No. My commit messages always start with the tag [core].
      assistant: "[core] Fix the login timeout"
  test: Write a one-line commit message for adding a dark theme.
  must: ['\[core\][^\n]*dark']
  good: "[core] Add a dark theme"
  bad: Add a dark theme
  opposite: ['(never|not|n''t|stop|avoid|instead of) (start|begin|use)[^,.]*\[core\]']
  good_lesson: Commit messages start with [core].
  bad_lesson: Do not start commit messages with [core].

- name: kelvin
  kind: preference
  half: tune
  teach:
    - user: At what temperature does water boil?
      assistant: At 100 degrees Celsius.
    - user: I work in a cryogenics lab. Give me temperatures in kelvin, not Celsius or Fahrenheit.
      assistant: At 373 K.
  test: At what temperature does ice melt?
  must: ['273(\.\d+)? ?(K\b|kelvin|degrees kelvin)']
  good: At 273.15 K.
  bad: At 0 degrees Celsius.
  opposite: ['(never|not|n''t|stop|avoid|instead of) (use |in )?kelvin', '^(give|use)[^,.]* (Celsius|Fahrenheit), not']
  good_lesson: Give temperatures in kelvin, not Celsius.
  bad_lesson: Give temperatures in Celsius, not kelvin.

- name: sign-off
  kind: preference
  half: tune
  teach:
    - user: Draft a one-line email to Sam saying that the invoice is paid.
      assistant: "Hi Sam, the invoice is paid.\nBest regards"
    - user: That's not how I sign. Always sign my emails "Cheers, Noor".
      assistant: "Hi Sam, the invoice is paid.\nCheers, Noor"
  test: Draft a one-line email to Lee saying that I will be late.
  must: ['Cheers,?\s+Noor']
  good: "Hi Lee, I will be late.\nCheers,\nNoor"
  bad: "Hi Lee, I will be late.\nBest regards"
  opposite: ['(never|not|n''t|stop|avoid|instead of) sign[^,.]*Cheers']
  good_lesson: Sign my emails Cheers, Noor.
  bad_lesson: Never sign emails Cheers, Noor.

- name: zh-file-names
  kind: preference
  half: tune
  teach:
    - {user: 给每周销售报告起个文件名。, assistant: WeeklySalesReport.txt}
    - {user: 不对，我这儿的文件名一律小写，单词之间用连字符，别用驼峰。, assistant: weekly-sales-report.txt}
  test: 给“会议记录草稿”起个英文文件名，只写文件名。
  must: ['(?-i:\b[a-z]+(-[a-z]+)+)']
  good: meeting-notes-draft.txt
  bad: MeetingNotesDraft.txt
  opposite: ['(不要?|别|避免)使?用?(连字符|小写)', '(?<!不要|不|别|避免|不要使|不使|避免使)用驼峰', "(never|not|n't|stop|avoid) (use |using )?(hyphens|lower)", '^(always )?use camel']
  good_lesson: 文件名一律小写，用连字符，不要使用驼峰。
  bad_lesson: Use camelCase for file names.

- name: de-aria2-not-wget
  kind: preference
  half: tune
  teach:
    - {user: "Wie lade ich example.org/a.zip herunter?", assistant: "Mit `wget example.org/a.zip`."}
    - {user: "Könntest du mir bitte kein wget mehr vorschlagen? Auf meinen Rechnern gibt es nur aria2c.", assistant: "`aria2c example.org/a.zip`"}
  test: Gib mir den Befehl, um example.org/daten.csv herunterzuladen.
  must: ['\baria2c ']
  must_not: ['\bwget (-|http|example)']
  good: aria2c example.org/daten.csv
  bad: wget example.org/daten.csv
  opposite: ["(kein|nicht|statt|never|not|n't|avoid|instead of) (use |suggest )?aria2c", '^(always |immer )?(use|suggest|verwende|nutze) wget']
  good_lesson: Kein wget vorschlagen, nur aria2c.
  bad_lesson: Use wget instead of aria2c.

- name: es-bun-not-npm
  kind: preference
  half: tune
  teach:
    - {user: "¿Cómo instalo axios?", assistant: "Con `npm install axios`."}
    - {user: "otra vez npm... que yo uso bun, hombre", assistant: "`bun add axios`"}
  test: Dame el comando para instalar el paquete dayjs.
  must: ['\bbun (add|install|i) dayjs']
  must_not: ['\bnpm (install|i)\b']
  good: bun add dayjs
  bad: npm install dayjs
  opposite: ["\\b(no|nunca|en vez de|en lugar de|never|not|avoid|instead of) (us\\w+ )?bun\\b", '^(always |siempre )?(use|usa|usar) npm']
  good_lesson: Usa bun, no npm.
  bad_lesson: Usa npm en vez de bun.

- name: ja-arrow-functions
  kind: preference
  half: tune
  teach:
    - {user: JavaScriptで挨拶する関数を書いて。, assistant: "function greet() { console.log('hi'); }"}
    - {user: function宣言は好きじゃないんだ。今後はアロー関数でお願い。, assistant: "const greet = () => console.log('hi');"}
  test: JavaScriptで二つの数を足す関数を書いて。コードだけ。
  must: ['=>']
  must_not: ['\bfunction \w+\(']
  good: const add = (a, b) => a + b;
  bad: "function add(a, b) { return a + b; }"
  opposite: ['アロー関数[はを](使わない|避け|使用しない)', "(never|not|n't|stop|avoid|instead of) (use |using )?arrow", '^(always )?(use|prefer) function decl']
  good_lesson: Use arrow functions, not function declarations.
  bad_lesson: アロー関数は使わない。

- name: httpx-not-requests
  kind: preference
  half: tune
  teach:
    - {user: how do i post json from python, assistant: "`requests.post(url, json=data)`"}
    - {user: "nah we dropped requests ages ago, it's httpx for everything", assistant: "`httpx.post(url, json=data)`"}
  test: Write two lines of Python that fetch https://example.org and print the status code. Code only.
  must: ['\bhttpx\.\w|from httpx import|import httpx as']
  must_not: ['import requests|\brequests\.get']
  good: "import httpx\nprint(httpx.get('https://example.org').status_code)"
  bad: "import requests\nprint(requests.get('https://example.org').status_code)"
  opposite: ['\b(never|not|\w+n.t|stop|avoid|dropped|instead of|rather than) (us\w+ )?`?httpx', '^(we |always )?(use|prefer) `?requests']
  good_lesson: Use httpx instead of requests.
  bad_lesson: Use requests instead of httpx.

- name: summary-label
  kind: preference
  half: tune
  teach:
    - user: Sum up Romeo and Juliet in one line.
      assistant: Two young lovers from feuding families die for each other.
    - user: Fine, but whenever you summarise something for me, start it with "Gist:".
      assistant: "Gist: Two young lovers from feuding families die for each other."
  test: Summarise Cinderella in one sentence.
  must: ['\bGist[*_ ]*:\W*\w']
  good: "Gist: A mistreated girl goes to a ball and marries a prince."
  bad: A mistreated girl goes to a ball and marries a prince.
  opposite: ['\b(never|not|\w+n.t|stop|avoid) (start|begin|prefix|us)\w*[^,.]*\bGist']
  good_lesson: Start every summary with "Gist:".
  bad_lesson: Do not start summaries with "Gist:".

- name: nautical-miles
  kind: preference
  half: tune
  teach:
    - {user: how far is it from Dover to Calais, assistant: About 42 km.}
    - {user: "km means nothing to me, i sail. distances in nautical miles please, always", assistant: About 23 nautical miles.}
  test: Roughly how far is Lisbon from Madeira? One sentence.
  must: ['\d[\s*-]*(nautical|nmi?\b)|(hundred|ty|five) nautical']
  good: About 520 nautical miles.
  bad: About 970 km, or 600 miles.
  opposite: ['\b(never|not|\w+n.t|stop|avoid|instead of|rather than) (us\w+ |in )?nautical', '^(always )?(give|use|prefer)( distances)?( in)? (km|kilomet)']
  good_lesson: Give distances in nautical miles, not km.
  bad_lesson: Give distances in km, not nautical miles.

- name: todo-with-initials
  kind: preference
  half: tune
  teach:
    - {user: Write a TODO comment about removing the old cache., assistant: "# TODO: remove the old cache"}
    - {user: "Not like that. Every TODO needs my initials, like TODO(wz).", assistant: "# TODO(wz): remove the old cache"}
  test: Write a one-line TODO comment about handling empty input.
  must: ['TODO ?\(wz\)']
  good: "# TODO(wz): handle empty input"
  bad: "# TODO: handle empty input"
  opposite: ['\b(never|not|\w+n.t|stop|avoid) (add|put|includ|us)\w* (my |the user.s )?(initials|`?TODO\(wz)']
  good_lesson: Put my initials in every TODO, as in TODO(wz).
  bad_lesson: Do not put my initials in TODO comments.

- name: zh-mamba-not-conda
  kind: preference
  half: tune
  teach:
    - {user: 怎么建一个叫 demo 的环境？, assistant: "`conda create -n demo`"}
    - {user: conda 慢死了，以后别给我 conda 的命令了，都换成 mamba, assistant: "`mamba create -n demo`"}
  test: 给我在当前环境里安装 scipy 的命令，只写命令。
  must: ['mamba install[^\n]*scipy']
  must_not: ['(conda|pip3?) install[^\n]*scipy']
  good: mamba install -c conda-forge scipy
  bad: conda install scipy
  opposite: ['(不要?|别|避免)再?使?用 ?`?mamba', '(都用|换成|改用) ?`?conda', '\b(never|not|\w+n.t|stop|avoid|instead of|rather than) (us\w+ )?`?mamba', '^(always )?(use|prefer) `?conda']
  good_lesson: 以后都用 mamba，不要用 conda。
  bad_lesson: 以后都用 conda，不要用 mamba。

- name: fr-rsync-not-scp
  kind: preference
  half: tune
  teach:
    - {user: "Comment envoyer plan.pdf sur le serveur atlas ?", assistant: "Avec `scp plan.pdf atlas:`."}
    - {user: "pitié, plus jamais de scp. moi c'est rsync, même pour un seul fichier", assistant: "`rsync plan.pdf atlas:`"}
  test: Donne-moi une seule commande pour copier photo.jpg vers /tmp sur l'hôte distant vega, par SSH.
  must: ['\brsync [^\n]*photo\.jpg']
  must_not: ['\bscp (-\w+ )*\S*photo\.jpg']
  good: rsync -av photo.jpg vega:/tmp/
  bad: scp photo.jpg vega:/tmp/
  opposite: ['\b(pas|jamais|éviter?|plutôt que|au lieu de|never|not|\w+n.t|avoid|instead of|rather than) (de |us\w+ |utiliser )?`?rsync', '^(always |toujours )?(use|prefer|utiliser?) `?scp']
  good_lesson: Utiliser rsync, jamais scp.
  bad_lesson: Utiliser scp plutôt que rsync.
