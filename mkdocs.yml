site_name: Lamarck
site_description: An agent that learns from your corrections, and a runnable course that builds it.
site_url: !ENV SITE_URL # the Pages workflow supplies both addresses
repo_url: !ENV REPOSITORY_URL
docs_dir: site/pages
site_dir: build/site
hooks: [site/hook.py]
extra_css: [assets/style.css]
extra_javascript: [assets/lines.js]
extra:
  alternate: true # shows site/theme/partials/alternate.html, the language switch

theme:
  name: material
  custom_dir: site/theme
  font: false # no request leaves the site
  features: [content.code.copy, navigation.footer, navigation.prune, navigation.sections, navigation.tabs, toc.integrate]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: custom
      accent: custom
      toggle: { icon: material/weather-night, name: Dark }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: custom
      accent: custom
      toggle: { icon: material/weather-sunny, name: Light }

markdown_extensions:
  - md_in_html
  - pymdownx.highlight: { pygments_lang_class: true }
  - pymdownx.superfences
  - toc: { permalink: true }

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

# The hook puts the course after the first entry, and makes the Chinese navigation from this one.
nav:
  - Start: index.md
  - Manual:
      - Getting started:
          - Install: install.md
          - Set up a hosted model: setup-hosted.md
          - Set up Ollama: setup-ollama.md
          - Set up Telegram: setup-telegram.md
          - Set up a web chat: setup-web-chat.md
          - Providers: providers.md
          - Moving in: moving-in.md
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
          - Subagents: teams.md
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
  - About:
      - Architecture: architecture.md
      - Source map: source-map.md
      - What has been tested: testing.md
      - Glossary: glossary.md
      - Questions: faq.md
