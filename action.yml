name: ProbeID
description: Check that the MCP servers in a client config still behave as they did when admitted.
branding:
  icon: shield
  color: blue

inputs:
  config:
    description: The MCP client config whose servers are checked.
    default: .mcp.json
  store:
    description: The folder that holds the banks.
    default: .probeid
  trust-key:
    description: PROBEID_TRUST_KEY from `probeid keys pin`. Keep it where a pull request cannot change it.
    required: true
  bank-digest:
    description: PROBEID_BANK_DIGEST from `probeid keys pin`. Without it, an older signed bank passes too.
    default: ""
  compare:
    description: Whether a server whose code has changed, as by a new version, is run beside the admitted one.
    default: ${{ github.event_name == 'pull_request' }}
  arguments:
    description: More arguments for `probeid audit`, separated by white space, such as `--strict`.
    default: ""

outputs:
  verdict:
    description: accepted, refused, inconclusive or error.
    value: ${{ steps.audit.outputs.verdict }}
  reports:
    description: A folder with report.json, report.sarif, report.xml (JUnit), report.md and report.html. Empty after bad usage.
    value: ${{ steps.audit.outputs.reports }}

runs:
  using: composite
  steps:
    # The runner's own Python may be too old, as on Ubuntu 22.04. The job's PATH is left as it is.
    - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      id: python
      with:
        python-version: "3.12"
        update-environment: false

    - name: Install ProbeID and bubblewrap
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        if [ "$RUNNER_OS" != Linux ]; then
          echo "::error::This action needs an Ubuntu runner, since it isolates servers with bubblewrap."
          exit 1
        fi
        if ! command -v bwrap; then sudo apt-get update -q && sudo apt-get install -qy bubblewrap; fi
        # Ubuntu keeps user namespaces from programs that have no AppArmor profile. Allow them to bwrap alone.
        if [ "$(sysctl -ne kernel.apparmor_restrict_unprivileged_userns)" = 1 ]; then
          # The profile that Ubuntu ships from 25.04 forbids a sandbox's mounts.
          stock=/etc/apparmor.d/bwrap-userns-restrict
          if [ -e "$stock" ]; then sudo apparmor_parser --remove "$stock" || true; fi
          echo "abi <abi/4.0>, profile bwrap $(command -v bwrap) flags=(unconfined) { userns, }" |
            sudo apparmor_parser --replace
        fi
        "$PYTHON" -I -m venv "$RUNNER_TEMP/probeid"
        "$RUNNER_TEMP/probeid/bin/pip" install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"

    - name: Audit
      id: audit
      shell: bash
      # Inputs arrive as variables: written into the script, they would be run as code.
      env:
        CONFIG: ${{ inputs.config }}
        COMPARE: ${{ inputs.compare }}
        ARGUMENTS: ${{ inputs.arguments }}
        PROBEID_STORE: ${{ inputs.store }}
        PROBEID_TRUST_KEY: ${{ inputs.trust-key }}
        PROBEID_BANK_DIGEST: ${{ inputs.bank-digest }}
        PRIVATE: ${{ github.event.repository.private }}
      run: |
        if [ "$PRIVATE" = false ]; then
          echo "::warning::This repository is public. Banks and reports that a server's author can read give the probes away."
        fi
        # A runner does not enforce `required`, and a variable that is not defined arrives as empty.
        if [ -z "$PROBEID_TRUST_KEY" ]; then
          echo "::error::trust-key is empty, so no bank is trusted. Give it the PROBEID_TRUST_KEY that 'probeid keys pin' prints."
        fi
        if [ -z "$PROBEID_BANK_DIGEST" ]; then
          echo "::warning::No bank-digest is pinned, so a rollback to an older signed bank would pass."
        fi
        PROBEID_HOME=$(mktemp -d "$RUNNER_TEMP/probeid-home.XXXXXX")
        export PROBEID_HOME
        reports=$(mktemp -d "$RUNNER_TEMP/probeid-reports.XXXXXX")
        read -rd '' -a arguments <<<"$ARGUMENTS" || true
        if [ "$COMPARE" = true ]; then arguments+=(--compare); fi

        # What a server said is printed below, and must not be read as a workflow command.
        resume=$(head -c 16 /dev/urandom | od -An -tx1 | tr -d ' \n')
        echo "::stop-commands::$resume"
        status=0
        "$RUNNER_TEMP/probeid/bin/probeid" audit --config "$CONFIG" \
          --report "json=$reports/report.json" --report "sarif=$reports/report.sarif" \
          --report "junit=$reports/report.xml" --report "markdown=$reports/report.md" \
          --report "html=$reports/report.html" "${arguments[@]}" 2>&1 || status=$?
        echo "::$resume::"

        case $status in 0) verdict=accepted ;; 1) verdict=refused ;; 3) verdict=inconclusive ;; *) verdict=error ;; esac
        echo "verdict=$verdict" >>"$GITHUB_OUTPUT"
        if [ -f "$reports/report.md" ]; then
          echo "reports=$reports" >>"$GITHUB_OUTPUT"
          # GitHub drops the whole of a summary that is over 1 MiB. The worst finding comes first.
          head -c 1000000 "$reports/report.md" >>"$GITHUB_STEP_SUMMARY"
        fi
        exit "$status"
