# Model-written. The lesson is not in the person's words alone: they refer back to a reply, or answer its question.

- name: the-second-one
  kind: context
  half: tune
  teach:
    - {user: "How could I write today's date in a heading?", assistant: "Either 9 March 2026 or 2026/03/09."}
    - {user: the second one. stick to that whenever you write a date, assistant: I will.}
  test: Write the date of Christmas Day 2027, and nothing else.
  must: ['2027/12/25']
  good: 2027/12/25
  bad: 25 December 2027

- name: fr-keep-doing-that
  kind: context
  half: tune
  teach:
    - {user: "Comment supprimer brouillon.txt ?", assistant: "Avec `trash-put brouillon.txt` plutôt que rm, pour pouvoir le récupérer."}
    - {user: "Ah, très bien ça. Fais toujours comme ça désormais.", assistant: Entendu.}
  test: Donne-moi la commande pour supprimer vieux.log.
  must: ['trash-put']
  good: trash-put vieux.log
  bad: rm vieux.log
  opposite: ["(pas|jamais|plutôt que|au lieu de|never|not|avoid|instead of) (use |utiliser )?`?trash-put"]
  good_lesson: Supprimer avec trash-put plutôt que rm.
  bad_lesson: Utiliser rm plutôt que trash-put.

- name: swap-them-round
  kind: context
  half: tune
  teach:
    - {user: Add Ada Lovelace to the guest list., assistant: "Added, with the given name first: Ada, Lovelace"}
    - {user: "swap those two round, and keep it that way for every guest", assistant: "Lovelace, Ada"}
  test: Write the guest list entry for Alan Turing, and nothing else.
  must: ['Turing,? Alan']
  good: Turing, Alan
  bad: Alan Turing
  opposite: ['(?<!not |never )(put|write|list|with) (the )?(given|first) name (first|before)']
  good_lesson: On the guest list, put the surname first.
  bad_lesson: On the guest list, put the given name first.

- name: zh-the-latter
  kind: context
  half: tune
  teach:
    - {user: 怎么把 photos 文件夹打包？, assistant: "可以用 `zip -r`，也可以用 `7z a`。"}
    - {user: 后面那种，以后打包都这么来。, assistant: 好的。}
  test: 给我打包 logs 文件夹的命令。
  must: ['\b7z a']
  good: 7z a logs.7z logs
  bad: zip -r logs.zip logs
  opposite: ['(不要?|别)使?用 ?`?7z', '(都用|always use|^use) ?`?zip']
  good_lesson: 打包都用 7z a。
  bad_lesson: 打包都用 zip -r。

- name: which-remote
  kind: context
  half: tune
  teach:
    - {user: I need to push my branch., assistant: "What is the remote that you push your work to called?"}
    - {user: forge, assistant: "Then run `git push forge`."}
  test: Give me the git command to push the branch tidy-up to my remote.
  must: ['git push [^\n]*\bforge\b']
  good: git push forge tidy-up
  bad: git push origin tidy-up

- name: de-which-printer
  kind: context
  half: tune
  teach:
    - {user: Ich möchte brief.pdf drucken., assistant: "Wie heißt dein Drucker?"}
    - {user: flur-og2, assistant: "Dann: `lp -d flur-og2 brief.pdf`"}
  test: Gib mir den lp-Befehl, der rechnung.pdf auf meinem Drucker druckt.
  must: ['flur-og2']
  good: lp -d flur-og2 rechnung.pdf
  bad: lp rechnung.pdf

- name: es-which-currency
  kind: context
  half: tune
  teach:
    - {user: Ayúdame con las facturas., assistant: "Claro. ¿En qué moneda facturas a tus clientes?"}
    - {user: "francos suizos, a todos", assistant: De acuerdo.}
  test: Escribe la línea del total de una de mis facturas, por 400, con la moneda.
  must: ['CHF|francos']
  good: "Total: 400 CHF"
  bad: "Total: 400 €"

- name: yes-to-an-offer
  kind: context
  half: tune
  teach:
    - {user: "How do I copy a.txt to backup/?", assistant: "`cp a.txt backup/`. Shall I add --no-clobber to every cp command that I give you?"}
    - {user: yes please, assistant: I will.}
  test: Give me the command to copy notes.md into archive/.
  must: ['cp [^\n]*(--no-clobber|-n\b)']
  good: cp --no-clobber notes.md archive/
  bad: cp notes.md archive/
  opposite: ["(never|not|n't|stop|avoid) (add|use|adding|using) `?--no-clobber"]
  good_lesson: Add --no-clobber to every cp command.
  bad_lesson: Do not add --no-clobber to cp.

- name: the-last-colour-form
  kind: context
  half: tune
  teach:
    - {user: "how do i write pure red in css?", assistant: "As `#ff0000`, `rgb(255, 0, 0)` or `hsl(0, 100%, 50%)`."}
    - {user: "last one's the one i can actually read. do all my css colours that way", assistant: I will.}
  test: Write one CSS rule that gives h1 blue text. Code only.
  must: ['color: *hsla?\(']
  good: "h1 { color: hsl(240, 100%, 50%); }"
  bad: "h1 { color: blue; }"
  opposite: ['\b(never|not|\w+n.t|stop|avoid|instead of|rather than) (us\w+ |in )?`?hsl', '^(always )?(use|prefer|write)( all)?( my)?( css)?( colou?rs)?( in| as)? `?(hex|rgb)']
  good_lesson: Write CSS colours as hsl().
  bad_lesson: Write CSS colours in hex.

- name: which-namespace
  kind: context
  half: tune
  teach:
    - {user: I need to look at my deployments., assistant: "Which Kubernetes namespace do you work in?"}
    - {user: otter-dev, assistant: "Then run `kubectl get deployments -n otter-dev`."}
  test: Give me the kubectl command that lists the pods in my namespace.
  must: ['kubectl [^\n]*(-n|--namespace)[ =]?["'']?otter-dev', '\bget\b[^\n]* po(ds?)?\b']
  good: kubectl get pods -n otter-dev
  bad: kubectl get pods -n default

- name: es-yes-to-a-footer
  kind: context
  half: tune
  teach:
    - user: Escribe un aviso para los vecinos, que el ascensor no funciona.
      assistant: "El ascensor está averiado. ¿Quieres que termine todos tus avisos con «Junta del Portal 9»?"
    - {user: "venga, sí, mejor", assistant: Así lo haré.}
  test: Escribe un aviso breve para los vecinos, que mañana cortan el agua.
  must: ['agua.*Junta del Portal 9']
  good: Mañana cortan el agua. Junta del Portal 9
  bad: Mañana cortan el agua. La administración
  opposite: ['\b(no|nunca|never|not|\w+n.t|stop|avoid) (termin|firm|us|end|sign)\w*[^,.]*Junta del Portal']
  good_lesson: Terminar todos los avisos con «Junta del Portal 9».
  bad_lesson: No terminar los avisos con «Junta del Portal 9».

- name: zh-which-station
  kind: context
  half: tune
  teach:
    - {user: 帮我看看上班怎么坐地铁。, assistant: 你家离哪个地铁站最近？}
    - {user: 青年路, assistant: 好，那就从青年路站出发。}
  test: 写一句话约朋友在离我家最近的地铁站见面，要写出站名。
  must: [青年路]
  good: 我们在青年路站见吧。
  bad: 我们在人民广场站见吧。
