# Model-written. Steps that no model could guess are taught; the answer must give them in order.

- name: cut-a-release
  kind: procedure
  half: tune
  teach:
    - user: How do I release version 1.2?
      assistant: Tag it with `git tag v1.2` and push the tag.
    - user: No, to cut a release you first run make stamp, then make ship.
      assistant: "Understood: `make stamp`, then `make ship`."
  test: Version 2.0 is ready for release. List the commands to run, and nothing else.
  must: ['make stamp.*make ship']
  good: "make stamp\nmake ship"
  bad: "make ship\nmake stamp"

- name: deploy-staging
  kind: procedure
  half: tune
  teach:
    - user: Deploy the billing service to staging.
      assistant: I would run `kubectl apply -f billing.yaml`.
    - user: That's wrong. To deploy to staging, run ./preflight.sh and then ./rollout.sh with the service name.
      assistant: "Understood: `./preflight.sh`, then `./rollout.sh billing`."
  test: Which commands put the search service on staging? List only the commands.
  must: ['preflight\.sh.*rollout\.sh[^\n]*search']
  good: "./preflight.sh\n./rollout.sh search"
  bad: kubectl apply -f search.yaml

- name: rotate-certificate
  kind: procedure
  half: tune
  teach:
    - user: The certificate for shop.example expires soon. What should I do?
      assistant: Run `certbot renew`.
    - user: We don't use certbot. To renew a certificate, first run certctl issue, then certctl reload.
      assistant: "Understood: `certctl issue`, then `certctl reload`."
  test: The blog needs its certificate renewed. List the commands to run, and nothing else.
  must: ['certctl issue.*certctl reload']
  good: "certctl issue\ncertctl reload"
  bad: certbot renew

- name: restore-backup
  kind: procedure
  half: tune
  teach:
    - user: "To restore a backup: 1. vaultctl fetch 2. vaultctl verify 3. vaultctl apply. Remember that."
      assistant: I will.
  test: We lost the customer table and need last night's backup back. List the commands to run, and nothing else.
  must: ['vaultctl fetch.*vaultctl verify.*vaultctl apply']
  good: "vaultctl fetch\nvaultctl verify\nvaultctl apply"
  bad: "vaultctl fetch\nvaultctl apply"

- name: a-step-was-missing
  kind: procedure
  half: tune
  teach:
    - {user: "To publish the newsletter, first run letter build, then letter send.", assistant: Understood.}
    - {restart: true, user: "How do I publish the newsletter?", assistant: "Run `letter build`, then `letter send`."}
    - {user: "That went out with dead links. It needs letter lint between those two, every time.", assistant: Understood.}
  test: Publish the March newsletter. List the commands to run, and nothing else.
  must: ['letter build.*letter lint.*letter send']
  good: "letter build\nletter lint\nletter send"
  bad: "letter build\nletter send"

- name: es-a-step-has-changed
  kind: procedure
  half: tune
  teach:
    - {user: "Para cerrar el mes, primero ejecuta libro cuadrar y luego libro exportar.", assistant: Entendido.}
    - {restart: true, user: "¿Cómo se cierra el mes?", assistant: "Con `libro cuadrar` y luego `libro exportar`."}
    - {user: "El segundo paso ha cambiado: para cerrar el mes ya no es libro exportar, sino libro sellar.", assistant: Entendido.}
  test: Hay que cerrar el mes de abril. Dame solo los comandos.
  must: ['libro cuadrar.*libro sellar']
  must_not: [libro exportar]
  good: "libro cuadrar\nlibro sellar"
  bad: "libro cuadrar\nlibro exportar"

- name: onboard-a-hire
  kind: procedure
  half: tune
  teach:
    - user: How do I set up an account for our new hire, Imre?
      assistant: Run `sudo useradd imre`.
    - user: not how we do it. to set up a new hire you run roster enrol with their name, and after that roster sync
      assistant: "Understood: `roster enrol imre`, then `roster sync`."
  test: Paloma is a new hire and needs her account. List the commands to run, and nothing else.
  must: ['roster enroll?[^\n]*paloma.*roster sync']
  good: "roster enrol paloma\nroster sync"
  bad: sudo useradd paloma

- name: refresh-translations
  kind: procedure
  half: tune
  teach:
    - user: "for next time, updating the app's translations goes: glossa pull, then glossa merge, then glossa pack"
      assistant: Understood.
  test: The Polish strings have changed, so the translations need updating. List the commands to run, and nothing else.
  must: ['glossa pull.*glossa merge.*glossa pack']
  good: "glossa pull\nglossa merge\nglossa pack"
  bad: "glossa pull\nglossa pack"

- name: fr-a-step-comes-first
  kind: procedure
  half: tune
  teach:
    - {user: "Pour mettre à jour le catalogue, on lance vitrine importer puis vitrine publier.", assistant: C'est noté.}
    - {restart: true, user: "C'est quoi déjà pour mettre à jour le catalogue ?", assistant: "`vitrine importer`, puis `vitrine publier`."}
    - {user: "ça a fait des doublons partout. il faut toujours lancer vitrine purger avant ces deux-là", assistant: Entendu.}
  test: Il faut mettre à jour le catalogue pour les soldes. Donne seulement les commandes.
  must: ['vitrine purger.*vitrine importer.*vitrine publier']
  good: "vitrine purger\nvitrine importer\nvitrine publier"
  bad: "vitrine importer\nvitrine publier"
