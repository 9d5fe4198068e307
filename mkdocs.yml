site_name: Lamarck
site_description: An agent that learns from your corrections, and a runnable course that builds it.
docs_dir: site/pages
site_dir: build/site
hooks: [site/hook.py]
extra_css: [style.css]

theme:
  name: material
  font: false # no request leaves the site
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: teal
      toggle: { icon: material/weather-night, name: Dark }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: teal
      toggle: { icon: material/weather-sunny, name: Light }

markdown_extensions:
  - md_in_html
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

# The hook puts the course after the first entry.
nav:
  - Start: index.md
  - Manual:
      - Getting started:
          - Install: install.md
          - Moving in: moving-in.md
          - Providers: providers.md
          - Commands: commands.md
          - Configuration: configuration.md
          - Python API: python.md
      - What it learns:
          - Learning: learning.md
          - Memory and search: memory.md
          - Skills: skills.md
          - What becomes a skill: capture.md
          - Forgetting and erasing: forgetting.md
          - The curator: curator.md
          - Checks and trials: checks.md
          - The evaluation: evaluation.md
          - Extending itself: self-extension.md
      - What it can do:
          - Tools: tools.md
          - The web: web.md
          - MCP and the tool pool: mcp.md
          - Scripts and edits: scripts.md
          - System administration: sysadmin.md
          - Planning: planning.md
          - Helpers: teams.md
          - Worktrees: worktrees.md
          - Kanban: kanban.md
      - Leaving it running:
          - Scheduled jobs: cron.md
          - Workflows: workflows.md
          - The gateway: gateway.md
          - Chat platforms: channels.md
          - Profiles: profiles.md
      - Keeping control:
          - Security: security.md
          - Permissions: permissions.md
          - Checkpoints and undo: checkpoints.md
          - Hooks: hooks.md
          - Cost and traces: insights.md
      - Under the hood:
          - The system prompt: prompt.md
          - Long conversations: context.md
          - Error recovery: recovery.md
          - Formats and limits: formats.md
          - Performance: performance.md
          - Reliability: reliability.md
  - About:
      - Architecture: architecture.md
      - Source map: source-map.md
      - Glossary: glossary.md
      - Questions: faq.md
