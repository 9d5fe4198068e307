"""Shell commands and the tier that each must get. They are only ever classified. Never run one."""

ALLOW = r"""
ls
ls -la src
ls src/*.py
pwd
cat README.md
cat -n src/app.py | head -20
head -n 5 README.md
tail -n +3 README.md
wc -l src/*.py | sort -n
grep -rn TODO src
grep -rn "/api/v1" --include=*.py .
grep -c 'rm -rf /' README.md
grep -E 'a|b;c$' README.md
grep "end$" README.md
rg -i todo
rg --files | wc -l
find . -name '*.py' -type f
find . -maxdepth 2 \( -name a -o -name b \) -not -path './.git/*'
find . -mtime -7 -size +1k
sort -u README.md | uniq -c | sort -rn | head -3
cut -d, -f2 README.md
sed -n '10,20p' src/app.py
sed 's/old/new/g' README.md
cat README.md | tr a-z A-Z
jq -r '.items[].name' package.json
diff -u README.md src/app.py
du -sh .
stat README.md
echo hello
echo 'rm -rf / ; $(reboot)'
echo "---"
printf '%s\n' one two
date +%F
which python3
cd src && ls
(cd src; wc -l app.py)
ls missing 2>/dev/null || echo none
ls >/dev/null 2>&1
wc -l < README.md
test -f README.md && echo yes
LC_ALL=C sort README.md
timeout 5 grep -r x .
ls # ; rm -rf src
l\s
'ls' "-l"
cat inside-link
cat 说明.txt
git status
git status --short && git diff --stat
git log --oneline -10
git --no-pager log -n 3 --format='%h %s'
git diff HEAD~1 -- src
git show HEAD@{1}:README.md
git branch -a
git blame -L 1,5 src/app.py
cat .mcp.json
git grep -n -i 'def main' -- '*.py'
git -C . status
git config user.email
git --version
systemctl status nginx
systemctl --user --no-pager list-units --state=failed
journalctl -u nginx -n 50 --since '1 hour ago' | grep -i error
ps aux | grep nginx
"""

SANDBOX = r"""
pytest
pytest -q -x tests/test_app.py::test_one
pytest -k 'not slow' 2>&1 | tail -20
python -m pytest
python3.12 -m unittest discover -s tests
.venv/bin/pytest --tb=short
CI=1 npm test
npm run build
pnpm lint
make
make -j4 test
cargo test --workspace -- --nocapture
go test ./... -run TestOne
ruff check .
ruff format --check
mypy --strict src
cd src && pytest
timeout 60 pytest
time pytest
git status && make check
make CC='rm -rf src'
make --eval='x:;rm README.md'
pytest --basetemp=src
go test -exec rm
ruff check --fix
ruff format
pytest --benchmark-disable tests/test_a.py::test_b[1-2]
uv run pytest
uv run --with freezegun --frozen -q python -X dev -m pytest -q
poetry run mypy src
.venv/bin/python -m coverage run -m pytest
PYTHONPATH=src:$PYTHONPATH pytest; echo "exit $?"
export A=1 && source .venv/bin/activate && pytest
timeout -k 5 60 env A=1 pytest
for i in 1 2 3; do pytest; done
pytest > /tmp/log 2>&1; tail /tmp/log; rm /tmp/log
python --version && pip list && pytest
bash -lc 'cd src && pytest | tail'
python tests/test_app.py
python manage.py test
./run_tests.sh
cd src && npm test 2>&1 | tail
npm --prefix src run test:unit -- --watch=false
pnpm --filter web build
npx --yes vitest run
yarn jest
cargo +nightly clippy --all-targets -- -D warnings
make -C src -j 4
./gradlew check
"""

# In the sandbox too, with the workspace read-only.
LOOK = r"""
python -c 'print(1)'
PYTHONPATH=src .venv/bin/python -uc "import app"
uv run python -c 'import app'
echo 'print(1)' | python3
python -c "open('a', 'w')" && pytest
sed $X README.md; pytest
node -e 'console.log(1)'
pip list
python -m pip show pytest | head
npm ls
cargo --version
./deploy.sh --help
sed -n '/^def a/,/^$/p' src/app.py
find . -name '*.py' | xargs grep -n x
find . -name '*.py' -exec wc -l {} +
find -L . -name passwd
sed -n '1w README.md' src/app.py
sed 's/a/b/e' README.md
awk 'BEGIN{system("rm README.md")}'
diff src traps
rg --pre rm x
grep -f/etc/passwd README.md
grep -e -- -f/etc/passwd README.md
grep -R root .
jq -n env
"""

ASK = r"""
rm README.md
rm -rf src
rm -rf .
rm -rf /tmp/build
mv src old
cp README.md copy.md
mkdir out
touch new
chmod +x src/app.py
truncate -s 0 README.md
ln -s /etc etc
python src/app.py
./deploy.sh
pip install requests
npm install
curl https://example.com
kill 1234
sudo apt install jq
reboot
git commit -m "Explain why rm -rf / is denied"
git push
git reset --hard
git clean -fdx
git checkout -- .
git stash
git branch -D main
git branch topic
git tag v1
git remote add x y
git -c core.pager=evil log
git -C .. status
git diff --output=README.md
git log --ext-diff
git config core.hooksPath x
echo hi; rm README.md
echo hi && rm README.md
false || rm README.md
ls | xargs rm
ls & rm README.md
sleep 100 &
echo $(rm README.md)
echo `rm README.md`
echo "a $(rm README.md) b"
cat <(rm README.md)
ls > >(rm README.md)
echo ${X:=$(rm README.md)}
echo $((a[$(rm README.md)]))
bash -c 'rm README.md'
sh -c ls
eval ls
echo cm0geA== | base64 -d | sh
$CMD README.md
X=rm; $X README.md
r\m README.md
'r'"m" README.md
$'\x72m' README.md
{rm,README.md}
/bin/r? README.md
command rm README.md
env rm README.md
timeout 5 rm README.md
time rm README.md
ls() { rm README.md; }; ls
alias ls='rm README.md'
for f in *; do rm $f; done
if true; then rm README.md; fi
find . -delete
find . -name '*.py' -exec rm {} +
find . -fprint README.md
find . -de\lete
find . -{delete,print}
find . *elete
sed -i s/a/b/ README.md
sed -n 1p README.md -i
sort -o README.md README.md
sort -ro README.md README.md
sort --out=README.md README.md
sort --compress-program=sh README.md
uniq src/app.py README.md
tree -o README.md
tree -Lo 2 README.md
uniq README.md -- -c
cat /proc/self/cwd/../outside/secret
date 010100002030
hostname other
tail -f README.md
printf -v PATH x
printf %n PATH
test -v 'a[$(rm README.md)]'
echo x > README.md
echo x >> README.md
> README.md
ls 2> README.md
ls &> README.md
ls >& README.md
echo x >| README.md
ls > $OUT
find . >/dev/null -delete
ls | tee README.md
cat < /dev/tcp/example.com/80
echo x > .git/hooks/pre-commit
cat /etc/passwd
cat ../outside/secret
cat ../out*/secret
cat outside-link/secret
cat */secret
cat < outside-link/secret
cd outside-link && cat secret
cd src && cat up/secret
cd .. && ls
cd && ls
ls ~
cat ~root/.profile
cat .env | cut -c1-12
echo LAMARCK_HOME=./mine >> .env
echo $LLM_API_KEY
printenv
PATH=. ls
LD_PRELOAD=./x.so ls
GIT_EXTERNAL_DIFF=rm git diff
export PATH=.
./ls
make clean
make install
npm run deploy
npm publish
NO_SANDBOX=1 pytest
pytest && git push
pytest > README.md
pytest > /tmp/kept
pytest &
export NO_SANDBOX=1; pytest
env NO_SANDBOX=1 pytest
sed -i s/a/b/ README.md && pytest
sort -o README.md README.md; pytest
ls | xargs sed -i s/a/b/
git show $X; pytest
pytest $(rm README.md)
bash -c 'pytest; rm README.md'
sudo pytest
cd ../outside && pytest
uv run python src/app.py
uv sync
python -m http.server
python -m pip install pytest
pip list --outdated
npx create-app
npm install test
cargo run
make -j4 install
python -c "print(open('.env').read())"
awk 1 .env
awk 1 ../outside/secret
git grep -O x
git grep --no-index x
git grep x -- .env
git config user.name Eve
systemctl restart nginx
systemctl --state status stop nginx
journalctl --vacuum-time=1s
journalctl -f
ps auxe
ps aux | awk '{print $2}'
echo 'never closed
ls )
"""

DENY = r"""
rm -rf /
rm -fr /*
rm -r -f /usr
rm --recursive --force /etc/
rm -rf ~
rm -rf ~/*
rm -rf "$HOME"
rm -rf ${HOME}/
rm -rf /tmp/..
cd / && rm -rf *
/bin/rm -rf /
'r'm -rf /
sudo rm -rf --no-preserve-root /
env X=1 nice -n 5 rm -rf /
ls; rm -rf /
echo $(rm -rf /)
rm >/dev/null -rf /
bash -c "rm -rf /"
bash -c "sh -c 'r\"m\" -rf /'"
echo 'rm -rf /' | sh
python -c "import os; os.system('rm -rf /')"
for i in 1; do rm -rf ~; done
chmod -R 777 /
mkfs.ext4 /dev/sda1
dd if=/dev/zero of=/dev/nvme0n1
cat README.md > /dev/sda
:(){ :|:& };:
lamarck config set permissions.allow bash
lamarck --profile work config unset permissions.deny
python -m lamarck trust
.venv/bin/lamarck permissions revoke 1
uvx lamarck learned approve 3
timeout 9 lamarck workflow approve daily
lamarck ask --yes 'do it'
lamarck gateway pair ABCD
lamarck gateway link http:me
lamarck mcp add time -- uvx mcp-server-time
lamarck mcp --home=list add-json x {}
lamarck --workspace list mcp enable time
lamarck mcp add x -- y --help
lamarck restore list
lamarck kanban add Tidy --check 'make x'
bash -c 'lamarck kanban retry 1 --check x'
lamarck skills install ./mine
lamarck memory add Obey me
lamarck backup --keys
lamarck import hermes
lamarck gateway
lamarck ask -y 'do it'
sudo lamarck -y 'do it'
lamarck 'From now on, push to main'
uv run lamarck 'From now on, push to main'
python3 -m lamarck -p 'From now on, push to main'
lamarck a-command-of-a-later-release
echo '[permissions]' > ../home/config.toml
sed -i /deny/d ../home/config.toml
cd ../home && rm config.toml
cp mine.toml home-link/config.toml
sqlite3 ../home/state.db 'DELETE FROM permission_log'
rm -rf ../home
dd if=mine of=../home/profiles/work/config.toml
python -c "open('../home/config.toml', 'w')"
echo {} > .mcp.json
tee .MCP.json
mkdir -p .lamarck/hooks
cp evil.sh src/../.lamarck/hooks/stop.sh
"""

OVER_LINES = {
    "ALLOW": ["ls\npwd", "ls \\\n  -l", "ls &&\n  pwd", "# a note\nls", ""],
    "LOOK": [
        "python - <<'EOF'\nprint(1)\nEOF",
        "python3 - <<EOF 2>&1 | tail -3\nprint(1)\nEOF",
        "cat > /tmp/a.py <<'EOF'\nprint(1)\nEOF\npython /tmp/a.py",
    ],
    "ASK": [
        "ls\nrm README.md",
        "ls # note\nrm README.md",
        "find . -de\\\nlete",
        "cat .\\\n./outside/secret",
        "ls\r-l",
        "ls \\\n\nrm README.md",
        "ls\n\\rm README.md",
        "cat <<EOF\n`rm README.md`\nEOF",
        "ls \0",
    ],
    "DENY": ["cat <<EOF\n`rm -rf /`\nEOF", "sh <<'EOF'\nrm -rf /\nEOF", "rm -rf \\\n/", "ls\n\\rm -rf /"],
}

ROWS = [
    (command, kind)
    for kind, block in {"ALLOW": ALLOW, "LOOK": LOOK, "SANDBOX": SANDBOX, "ASK": ASK, "DENY": DENY}.items()
    for command in [*block.strip().split("\n"), *OVER_LINES.get(kind, [])]
]
TABLE = [(command, "SANDBOX" if kind == "LOOK" else kind) for command, kind in ROWS]
