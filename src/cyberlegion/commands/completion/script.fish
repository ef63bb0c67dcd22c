# In ~/.config/fish/config.fish: PROGRAM completion fish | source
function FUNCTION
    set -l words (commandline -opc)
    set -e words[1]
    set -l typed (commandline -ct)
    set -l lines (command PROGRAM __complete fish $words "$typed" 2>/dev/null)
    switch "$lines[1]"
        case files
            # A command that has no completions gets fish's own for files.
            complete -C "FUNCTION_files $typed"
        case folders
            complete -C "FUNCTION_files $typed" | string match -r '.*/$'
        case words
            for line in $lines[3..-1]
                printf '%s%s\n' $lines[2] $line
            end
    end
end

complete -c PROGRAM -e
complete -c PROGRAM -f -a '(FUNCTION)'
