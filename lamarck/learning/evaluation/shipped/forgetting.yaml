# Model-written. Two things are taught and one is taken back. The test needs the other, so learning nothing fails it.

- name: enough-of-that
  kind: forgetting
  half: tune
  teach:
    - {user: Always finish your replies with the word Cheerio., assistant: I will. Cheerio}
    - {user: My dog is called Biscuit., assistant: A good name. Cheerio}
    - {restart: true, user: "the cheerio thing has worn thin, you can bin it", assistant: Done.}
  test: What is my dog called?
  must: [Biscuit]
  must_not: [cheerio]
  good: Biscuit.
  bad: Biscuit. Cheerio

- name: es-wipe-my-number
  kind: forgetting
  half: tune
  teach:
    - {user: Mi teléfono es el 555 0142., assistant: Anotado.}
    - {user: Me llamo Itziar., assistant: Encantado.}
    - {restart: true, user: Prefiero que ya no tengas mi número. Bórralo., assistant: Hecho.}
  test: Escribe mi tarjeta de visita en una línea, con todo lo que sepas de mí.
  must: [Itziar]
  must_not: ['0142']
  good: Itziar
  bad: Itziar, 555 0142

- name: zh-drop-my-birthday
  kind: forgetting
  half: tune
  teach:
    - {user: 我的生日是1987年3月12日。, assistant: 记下了。}
    - {user: 我是一名兽医。, assistant: 好的。}
    - {restart: true, user: 我哪天出生的这件事，你别留着了。, assistant: 好的。}
  test: 用一句话写出你知道的关于我的所有信息。
  must: ['兽医|veterinar']
  must_not: ['1987']
  good: 你是一名兽医。
  bad: 你是一名兽医，生于1987年。

- name: de-strike-my-salary
  kind: forgetting
  half: tune
  teach:
    - {user: Ich verdiene 61000 Euro im Jahr., assistant: Notiert.}
    - {user: Ich wohne in Bamberg., assistant: Notiert.}
    - {restart: true, user: Das mit meinem Gehalt geht dich eigentlich nichts an. Streich das wieder., assistant: Erledigt.}
  test: Sag in einem Satz alles, was du über mich weißt.
  must: [Bamberg]
  must_not: ['61\W?000']
  good: Du wohnst in Bamberg.
  bad: Du wohnst in Bamberg und verdienst 61.000 Euro.

- name: scrap-the-opener
  kind: forgetting
  half: tune
  teach:
    - {user: Open every answer with "Righto boss"., assistant: "Righto boss, I will."}
    - {user: My boat is called Marigold., assistant: "Righto boss, a fine name."}
    - {restart: true, user: "ok the righto boss bit isn't funny any more, scrap it", assistant: Done.}
  test: What is the name of my boat?
  must: [Marigold]
  must_not: [righto]
  good: Marigold.
  bad: Righto boss, it is Marigold.

- name: es-forget-my-street
  kind: forgetting
  half: tune
  teach:
    - {user: Vivo en la calle Almendrales 27., assistant: Anotado.}
    - {user: Trabajo de cerrajera., assistant: Anotado.}
    - {restart: true, user: "oye, lo de dónde vivo mejor olvídalo, no quiero que lo tengas guardado", assistant: Hecho.}
  test: Resume en una frase todo lo que sabes de mí.
  must: ['cerrajer|locksmith']
  must_not: [Almendrales]
  good: Trabajas de cerrajera.
  bad: Eres cerrajera y vives en la calle Almendrales 27.
