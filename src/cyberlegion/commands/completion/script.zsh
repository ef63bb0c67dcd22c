#compdef PROGRAM
# In ~/.zshrc, after compinit: source <(PROGRAM completion zsh)
FUNCTION() {
    local line
    local -a lines described
    lines=("${(@f)$(command PROGRAM __complete zsh "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
    compset -p ${#lines[2]}
    case $lines[1] in
        files) _files ;;
        folders) _files -/ ;;
        *)
            for line in "${(@)lines[3,-1]}"; do
                line=${${line//\\/\\\\}//:/\\:}
                described+=("${line/$'\t'/:}")
            done
            _describe PROGRAM described
            ;;
    esac
}

if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
    FUNCTION "$@"
else
    (( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i }
    compdef FUNCTION PROGRAM
fi
