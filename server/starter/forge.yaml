# Forge's settings for this workspace. Every key is optional.

# The name that Forge writes into a document when you approve it.
approver: operator

librechat:
  # Fill these in as LibreChat names them. An agent's file may set its own.
  provider: ""
  model: ""
  # The names of Forge's MCP servers in librechat.yaml.
  servers:
    discover: forge-discover
    todo: forge-todo
    runs: forge-runs

# Short names for the tools of your own MCP servers. Agent files use the short names.
# LibreChat calls a tool <tool>_mcp_<server>, and all of a server's sys__all__sys_mcp_<server>.
# Point all three at the same checkout. Forge's own tools, such as get_item, need no entry.
tools:
  # List, read and write files. For example:
  # files: [list_directory_mcp_files, read_file_mcp_files, write_file_mcp_files]
  files: []
  # Status, diff, log, add, commit, pull with rebase, and push. For example:
  # git: [sys__all__sys_mcp_git]
  git: []
  # Run git, the site's package manager and a signed-in Vercel CLI. For example:
  # shell: [run_command_mcp_shell]
  shell: []

# A project's phases, in order. To hand one to an agent, name a file in agents/, without .yaml.
# A phase may also set:
#   document  the word in its documents' file names; the default is the phase's name
#   prompt    may use {{project}}, {{department}}, {{folder}}, {{phase}} and {{document}}
#   lock      runs that share a lock run one at a time; the starter agents use `checkout`
phases:
  - name: Requirements # You write this one.
  - name: Research
    # agent: your-agent
  - name: Spec
    # agent: your-agent
  - name: Plan
    # agent: your-agent
  - name: Execute
    document: State
    # agent: your-agent
  - name: Learnings
    # agent: your-agent
