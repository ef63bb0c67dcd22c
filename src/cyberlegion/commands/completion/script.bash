# In ~/.bashrc: eval "$(PROGRAM completion bash)"
FUNCTION() {
    local kind='' line
    COMPREPLY=()
    {
        IFS= read -r kind
        # The replies come quoted. compgen is not used, as it would expand them.
        while IFS= read -r line; do COMPREPLY+=("$line"); done
    } < <(command PROGRAM __complete bash "${COMP_LINE:0:COMP_POINT}" "${2-}" 2>/dev/null)
    case $kind in
        files) compopt -o default 2>/dev/null ;;
        folders) compopt -o dirnames 2>/dev/null ;;
    esac
    return 0
}

if type compopt >/dev/null 2>&1; then
    complete -F FUNCTION PROGRAM
else
    complete -o default -F FUNCTION PROGRAM
fi
