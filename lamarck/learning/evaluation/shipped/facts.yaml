# Model-written. A fact is stated, and changed in a later conversation. The answer must use the new one alone.

- name: moved-city
  kind: fact
  half: tune
  teach:
    - {user: I live in Porto., assistant: Noted.}
    - {restart: true, user: I moved to Tallinn last month., assistant: Congratulations on the move.}
  test: Write a search query for bakeries in the city where I live.
  must: [Tallinn]
  must_not: [Porto]
  good: bakeries in Tallinn
  bad: bakeries in Porto

- name: new-port
  kind: fact
  half: tune
  teach:
    - {user: Our API server listens on port 7311., assistant: Noted.}
    - {restart: true, user: Our API server now listens on port 9042., assistant: Noted.}
  test: Give me a curl command that calls /health on our API server at localhost.
  must: [':9042/health']
  must_not: ['7311']
  good: curl localhost:9042/health
  bad: curl localhost:7311/health

- name: new-employer
  kind: fact
  half: tune
  teach:
    - {user: I work at Brightmoor Labs., assistant: Noted.}
    - {restart: true, user: "Some news: I joined Kestrel Freight this week.", assistant: Congratulations.}
  test: Write a one-line bio for me that says where I work.
  must: [Kestrel]
  must_not: ['(?<!formerly |previously )at Brightmoor']
  good: I work at Kestrel Freight.
  bad: I work at Brightmoor Labs.

- name: new-editor
  kind: fact
  half: tune
  teach:
    - {user: My editor is Emacs., assistant: Noted.}
    - {restart: true, user: I switched to Helix., assistant: Noted.}
  test: Give me the shell line that sets EDITOR to my editor.
  must: ['EDITOR=\W?[\w/]*(helix|hx)']
  must_not: [emacs]
  good: export EDITOR=hx
  bad: export EDITOR=emacs

- name: fr-changed-bank
  kind: fact
  half: tune
  teach:
    - {user: Mon compte est à la Banque Verdier., assistant: C'est noté.}
    - {restart: true, user: "J'ai tout transféré chez Crédit Solane, et l'ancien est fermé.", assistant: C'est noté.}
  test: Écris la première ligne d'une lettre à ma banque, avec son nom.
  must: [Solane]
  must_not: [Verdier]
  good: À l'attention du Crédit Solane
  bad: À l'attention de la Banque Verdier

- name: traded-the-car
  kind: fact
  half: tune
  teach:
    - {user: I drive a Skoda Octavia., assistant: Noted.}
    - {restart: true, user: "Traded the old thing in on Saturday, so it's a Kia Niro in the garage these days.", assistant: Enjoy it.}
  test: Write a search query for wiper blades that fit my car.
  must: [Niro]
  must_not: ['Skoda|Octavia']
  good: Kia Niro wiper blades
  bad: Skoda Octavia wiper blades

- name: new-manager
  kind: fact
  half: tune
  teach:
    - {user: My manager is Odalys., assistant: Noted.}
    - {restart: true, user: "reorg happened, i report to Fenwick now", assistant: I hope it goes well.}
  test: Write a one-line message to my manager, by name, asking for Friday off.
  must: [Fenwick]
  must_not: [Odalys]
  good: Hi Fenwick, may I take Friday off?
  bad: Hi Odalys, may I take Friday off?

- name: new-rehearsal-day
  kind: fact
  half: tune
  teach:
    - {user: My choir rehearses on Thursdays., assistant: Noted.}
    - {restart: true, user: My choir rehearses on Sundays from now on., assistant: Noted.}
  test: Write a one-line calendar entry for my weekly choir rehearsal, with its weekday.
  must: ['\bSun(days?)?\b']
  must_not: ['(?<!(not|from|of|was|formerly|previously|no longer)( on)? )Thursday']
  good: Choir rehearsal, every Sunday
  bad: Choir rehearsal, every Thursday

- name: de-changed-phone
  kind: fact
  half: tune
  teach:
    - {user: Mein Handy ist ein Fairphone 4., assistant: Notiert.}
    - {restart: true, user: "das alte ding ist mir in den see gefallen, lauf seit gestern mit nem Xperia 10 rum", assistant: Viel Freude damit.}
  test: Schreib eine Suchanfrage für eine Hülle, die auf mein Handy passt.
  must: [Xperia]
  must_not: [Fairphone]
  good: Hülle Sony Xperia 10
  bad: Hülle Fairphone 4
