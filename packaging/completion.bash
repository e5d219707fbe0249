# Completion of evloom's commands, flags, graphs and parameters, which the program itself lists.
# Where it lists nothing, the shell completes a file's name.
_evloom() {
    local line=${COMP_LINE:0:COMP_POINT} words
    read -ra words <<< "$line"
    [[ $line == *' ' ]] && words+=('')
    mapfile -t COMPREPLY < <("$1" complete -- "${words[@]:1}" 2> /dev/null)
    if [[ ${COMPREPLY[0]-} == *= ]]; then
        compopt -o nospace
    elif ((${#COMPREPLY[@]} && ${#words[@]} == 3)) && [[ ${words[1]} != nodes ]]; then
        compopt -o filenames # a graph of one's own may begin as a shipped one does
        mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$2")
    fi
}
complete -o default -F _evloom evloom
