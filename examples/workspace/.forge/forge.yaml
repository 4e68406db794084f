# The workspace of `forge demo`: a small bakery. Its model is scripted.
approver: operator

librechat:
  provider: Scripted
  model: scripted

tools:
  files: [read_file_mcp_files, write_file_mcp_files]

phases:
  - name: Requirements # The operator writes this one.
  - name: Research
    agent: phase-writer
    prompt: >-
      Read the requirements of {{department}}/{{project}} and compare the ways to meet them.
      Write the options, the open questions and your advice to {{document}}.
  - name: Spec
    agent: phase-writer
    prompt: >-
      Read the requirements and research of {{department}}/{{project}}.
      Write what will be delivered, what is left out and how to check the result to {{document}}.
  - name: Plan
    agent: phase-writer
    prompt: >-
      Read the spec of {{department}}/{{project}} and break it into small steps.
      Write them in order to {{document}}, each with an owner and a way to tell that it is done.
  - name: Execute
    document: State
    agent: phase-writer
    prompt: >-
      Read the plan of {{department}}/{{project}} and do the steps that your tools allow.
      Write what is done, what is left and what needs a person to {{document}}.
  - name: Learnings
    agent: phase-writer
    prompt: >-
      Read the documents of {{department}}/{{project}} and compare the result with the requirements.
      Write what worked, what did not and what to change next time to {{document}}.
