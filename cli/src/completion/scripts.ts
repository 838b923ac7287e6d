/** Each script asks `tenure __complete`, so none goes out of date. With no candidates, a shell offers files. */
export const SCRIPTS = {
  bash: `_tenure() {
  local candidate
  COMPREPLY=()
  while IFS= read -r candidate; do
    COMPREPLY+=("$candidate")
  done < <("\${COMP_WORDS[0]}" __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _tenure tenure kubectl-tenure
`,
  zsh: `#compdef tenure kubectl-tenure
_tenure() {
  local -a candidates
  candidates=(\${(f)"$("\${words[1]}" __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( \${#candidates} )); then compadd -a candidates; else _files; fi
}
if [[ \${funcstack[1]} == _tenure ]]; then _tenure; else compdef _tenure tenure kubectl-tenure; fi
`,
  fish: `function __tenure_complete
  set -l words (commandline -opc)
  set -l typing (commandline -ct)
  $words[1] __complete -- $words[2..] "$typing" 2>/dev/null; or true
end
for name in tenure kubectl-tenure
  complete -c $name -f -a '(__tenure_complete)'
  complete -c $name -l kubeconfig -l config -r -F
end
`,
  kubectl: `#!/bin/sh
exec kubectl-tenure __complete -- "$@"
`,
};
