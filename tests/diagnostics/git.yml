command: diff no-such-branch
setup: |
  git init --quiet
  git add .
  git -c user.name=test -c user.email=test@example.org commit --quiet --message initial
files:
  nodes/web.yml: ''
