import re

from s04_memory_system.memory_system import SCHEMA, transaction


def matching(provider, expression, limit):
    with transaction(provider.path, SCHEMA) as db:
        sql = "SELECT text FROM texts WHERE texts MATCH ? ORDER BY rank LIMIT ?"
        return [row[0] for row in db.execute(sql, (expression, limit))]


def search(provider, query, limit):
    return matching(provider, " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query)), limit)


def words(text):
    found = []
    for chinese, other in re.findall(r"([\u4e00-\u9fff]+)|([^\W_\u4e00-\u9fff]+)", text.casefold()):
        found += [other] if other else [chinese[n : n + 2] for n in range(max(len(chinese) - 1, 1))]
    return found


WRONG = {
    "search": lambda provider, query, limit: matching(provider, " OR ".join(query.split()), limit),
    "words": lambda text: re.findall(r"[\u4e00-\u9fff]|[a-z0-9]+", text.casefold()),
}
