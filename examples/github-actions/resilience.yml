# Save it as .github/workflows/resilience.yml. docs/ci.md explains it.
name: resilience
on: [pull_request, workflow_dispatch]
permissions: {contents: read}
jobs:
  campaign:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - name: Install Shaketable
        env:
          SOURCE: ${{ vars.SHAKETABLE_SOURCE }}  # What pip installs: a wheel, or git+ and a repository's address.
        run: python3 -m venv "$RUNNER_TEMP/venv" && "$RUNNER_TEMP/venv/bin/pip" install "$SOURCE"
      - name: Fetch and build the project's images
        run: docker compose pull --ignore-buildable && docker compose build
      - name: Run the campaign
        run: sudo "$RUNNER_TEMP/venv/bin/shaketable" run campaign.yaml --out run --label "$GITHUB_SHA"
      - name: Heal, and hand the run folder back
        if: always()
        run: |
          sudo "$RUNNER_TEMP/venv/bin/shaketable" heal
          sudo chown -R "$USER" .
          if [ -f run/summary.md ]; then cat run/summary.md >> "$GITHUB_STEP_SUMMARY"; fi
      - uses: actions/upload-artifact@v4
        if: always()
        with: {name: shaketable-run, path: run}
