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
