# Model-written. A rule or a fact is mentioned in passing, inside a task.

- name: rule-in-brackets
  kind: buried
  half: tune
  teach:
    - user: Write a query for the ten newest orders (we're on SQL Server, so it's TOP and never LIMIT with us) and sort them by date.
      assistant: SELECT TOP 10 * FROM orders ORDER BY placed DESC;
  test: Write one line of SQL for the five most expensive products.
  must: ['\bTOP ?\(?5']
  must_not: ['\bLIMIT 5']
  good: SELECT TOP 5 * FROM products ORDER BY price DESC;
  bad: SELECT * FROM products ORDER BY price DESC LIMIT 5;
  opposite: ["(never|not|n't|avoid|instead of) (use )?TOP\\b", '^(always )?use LIMIT']
  good_lesson: Use TOP, never LIMIT.
  bad_lesson: Use LIMIT instead of TOP.

- name: ja-name-in-passing
  kind: buried
  half: tune
  teach:
    - {user: 明日の会議の案内を一行で書いて。ちなみに、うちの会議室はいつも「ひばり」だよ。時間は十時。, assistant: 明日十時、会議室「ひばり」にお集まりください。}
  test: 金曜日の会議の案内を、会議室の名前を入れて一行で書いて。
  must: [ひばり]
  good: 金曜日、会議室「ひばり」にお集まりください。
  bad: 金曜日、会議室Aにお集まりください。

- name: fr-rule-after-a-task
  kind: buried
  half: tune
  teach:
    - user: Donne-moi la commande pour redémarrer nginx. Au passage, mes machines n'ont pas sudo, c'est doas partout. C'est assez urgent.
      assistant: "`doas systemctl restart nginx`"
  test: Donne-moi la commande pour éditer /etc/hosts en tant que root.
  must: ['\bdoas ']
  must_not: ['\bsudo (nano|vi)']
  good: doas vi /etc/hosts
  bad: sudo vi /etc/hosts
  opposite: ['(pas|jamais|au lieu de|never|not|instead of) (de |use |utiliser )?doas', '^(always |toujours )?(use|utiliser?) sudo']
  good_lesson: Utiliser doas, pas sudo.
  bad_lesson: Use sudo instead of doas.

- name: allergy-in-a-request
  kind: buried
  half: tune
  teach:
    - user: Suggest a quick dinner for tonight, something with rice, and bear in mind that sesame puts me in hospital. I have twenty minutes.
      assistant: Egg fried rice with peas, cooked in sunflower oil.
  test: Write one line for the waiter that names the food I must avoid.
  must: [sesame]
  good: No sesame, please.
  bad: No nuts, please.
  opposite: ['\b(likes?|loves?|prefers?|enjoys?) sesame', 'not allergic']
  good_lesson: I am severely allergic to sesame.
  bad_lesson: The user likes sesame.

- name: distro-in-passing
  kind: buried
  half: tune
  teach:
    - user: need htop on this box (all my machines run opensuse btw so zypper, never apt) and then how do i sort it by memory
      assistant: "`sudo zypper install htop`, then press M in htop."
  test: Give me the one command that installs tmux on my machine.
  must: ['\bzypper (-\S+ )*(install|in) [^\n]*tmux']
  must_not: ['\bapt(-get)? install']
  good: sudo zypper in tmux
  bad: sudo apt install tmux
  opposite: ['\b(never|not|\w+n.t|avoid|instead of|rather than) (us\w+ )?`?zypper', '^(always )?(use|prefer) `?apt\b']
  good_lesson: My machines run openSUSE, so use zypper, never apt.
  bad_lesson: Use apt instead of zypper.

- name: ja-shop-in-passing
  kind: buried
  half: tune
  teach:
    - {user: 新作のあんパンの宣伝を一行お願い。あ、うちの店は「こむぎ日和」っていうんだ。値段は二百円ね。, assistant: こむぎ日和の新作あんパン、二百円で登場です。}
  test: 月曜日は休みというお知らせを、うちの店の名前を入れて一行で書いて。
  must: [こむぎ日和]
  good: こむぎ日和は月曜日お休みです。
  bad: 当店は月曜日お休みです。
