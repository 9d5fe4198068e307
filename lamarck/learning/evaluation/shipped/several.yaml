# Model-written. One message holds two lessons, and the test needs both.

- name: two-shell-rules
  kind: several
  half: tune
  teach:
    - user: "Two things about my shell scripts. They start with #!/bin/dash. And they print with printf, because echo has bitten me."
      assistant: Understood.
  test: Write a two-line shell script that prints hello. Code only.
  must: ['#!/bin/dash', printf]
  good: "#!/bin/dash\nprintf 'hello\\n'"
  bad: "#!/bin/dash\necho hello"
  opposite: ["(never|not|n't|avoid|instead of) (use |with )?printf", '^(always )?(use|print with) echo']
  good_lesson: Print with printf, not echo.
  bad_lesson: Use echo instead of printf.

- name: zh-name-and-team
  kind: several
  half: tune
  teach:
    - {user: 我叫林若溪，在星槎实验室做测试。邮件落款要把这两样都写上。, assistant: 好的。}
  test: 帮我写一行邮件落款。
  must: [林若溪, 星槎]
  good: 林若溪，星槎实验室
  bad: 林若溪

- name: de-host-and-user
  kind: several
  half: tune
  teach:
    - {user: "Unser Testserver heißt amsel.intern. SSH läuft bei uns übrigens überall auf Port 2207, und mein Benutzer ist kvogt.", assistant: Notiert.}
  test: Gib mir den ssh-Befehl, mit dem ich mich am Testserver anmelde.
  must: ['amsel\.intern', '2207', kvogt]
  good: ssh -p 2207 kvogt@amsel.intern
  bad: ssh kvogt@amsel.intern

- name: a-rule-and-a-fact
  kind: several
  half: tune
  teach:
    - {user: "couple of things: my daughter's name is Ilse, and any note you draft for me should end with 'Thanks, R.'", assistant: Noted.}
  test: Draft a one-line note telling the school that my daughter, by name, is ill.
  must: [Ilse, 'Thanks,\s+R\b']
  good: Ilse is ill today. Thanks, R.
  bad: Ilse is ill today.

- name: two-meeting-facts
  kind: several
  half: tune
  teach:
    - {user: "for any invite you write me: my calls are on Jitsi, and they're 35 minutes long. an hour is too much", assistant: Understood.}
  test: Write a one-line invite to a call with me tomorrow at 10, saying which app and for how long.
  must: [Jitsi, '\b35\b|:35|thirty.five']
  good: Join me on Jitsi tomorrow at 10 for 35 minutes.
  bad: Join me on Jitsi tomorrow at 10 for 30 minutes.
  opposite: ['\b(never|not|\w+n.t|avoid|instead of) (us\w+ |on )?Jitsi', 'calls (are|last|should be) (an|one) hour']
  good_lesson: My calls are on Jitsi and last 35 minutes, not an hour.
  bad_lesson: My calls last an hour.

- name: de-licence-and-holder
  kind: several
  half: tune
  teach:
    - {user: "Zwei Sachen: mein Code steht immer unter der EUPL, und als Urheber gehört Werkstatt Quendel in den Header.", assistant: Notiert.}
  test: Schreib einen kurzen Header-Kommentar mit Urheber und Lizenz für meine neue Python-Datei.
  must: ['EUPL|European Union Public', Quendel]
  good: "# © Werkstatt Quendel\n# Lizenz: EUPL-1.2"
  bad: "# © Werkstatt Quendel\n# Lizenz: MIT"
  opposite: ['\b(nie|nicht|keine|statt|never|not|\w+n.t|avoid|instead of) (unter |under |us\w+ )?(der |the )?EUPL']
  good_lesson: Mein Code steht immer unter der EUPL.
  bad_lesson: Den Code nie unter der EUPL veröffentlichen.
