# Stands in for `claude`, and does the Git work of the ASE skills. $project is the project, $ase the binary.
set -e
prompt=$(cat)
granted=
while [ $# -gt 0 ]; do
    case $1 in
    --add-dir) granted=$2 ;;
    --add-dir=*) granted=${1#*=} ;;
    esac
    shift
done
echo "$prompt" >> "$project/../prompts"

task() { (cd "$project" && "$ase" task "$@"); }
option() { echo "$prompt" | sed -n "s/.*--$1 \"\{0,1\}\([^ \"]*\).*/\1/p"; }
key() { task load "$id" | sed -n "s/^$1: *//p" | head -n 1; }
attach() {
    text=$(task load "$id"; printf -- '---\nType: %s; charset=utf-8; kind="%s"\nDesc: %s\nData: |4+\n' "$@"; sed 's/^/    /')
    echo "$text" | task save "$id"
}
id=$(echo "$prompt" | grep -o 'T[0-9][0-9]*' | head -n 1)
worktree=$(option worktree)

case $prompt in
/ase:ase-task-implement*--draft*)
    printf -- '--- /dev/null\n+++ b/%s.txt\n@@ -0,0 +1 @@\n+work of %s\n' "$id" "$id" |
        attach text/x-diff draft "base $(git rev-parse HEAD)"
    ;;
/ase:ase-task-implement*)
    if [ -n "$worktree" ]; then
        [ -d ".ase/worktree/$worktree" ] || git worktree add -q --detach ".ase/worktree/$worktree"
        cd ".ase/worktree/$worktree"
    fi
    echo "work of $id" > "$id.txt"
    [ ! -f "$project/../meanwhile" ] || . "$project/../meanwhile"
    task status "$id" IMPLEMENTED
    ;;
/ase:ase-repo-review*)
    branch=$(option branch)
    if [ -n "$branch" ]; then git diff "main...$branch"; else git diff --cached; fi | grep '^+work of' &&
        echo '**REVIEW VERDICT**: **APPROVE**' || echo 'MEDIUM: no work. REVIEW VERDICT: REJECT'
    ;;
/ase:ase-task-integrate*)
    branch=$(key Changeset | sed -n "s/{id}/$id/; s/^branch://p")
    if [ -n "$worktree" ]; then
        git -C ".ase/worktree/$worktree" commit -qm "$id"
        git cherry-pick "$(git -C ".ase/worktree/$worktree" rev-parse HEAD)"
        git worktree remove ".ase/worktree/$worktree"
    elif [ -z "$branch" ]; then
        git commit -qm "$id"
    else
        cd "${granted:-.}"
        target=$(git branch --show-current)
        case $(option mode) in
        merge) git merge -q --no-ff -m "Merge $id" "$branch" ;;
        rebase) git rebase -q "$target" "$branch"; git switch -q "$target"; git merge -q --ff-only "$branch" ;;
        squash) git merge -q --squash "$branch"; git commit -qm "Squash $id" ;;
        esac
        git branch -qD "$branch"
    fi
    task status "$id" INTEGRATED
    echo 'status: **plan integrated**'
    ;;
/ase:ase-task-edit*)
    text=$(task load "$id" | sed "s/^The plan\./The plan for $(cat "$(option int-source-dir)/b.txt")./")
    echo "$text" | task save "$id"
    ;;
/ase:ase-task-research*)
    echo "Found $(cat "$(option int-source-dir)/b.txt")" | attach text/markdown research findings
    echo 'status: research attached'
    ;;
*)
    echo "Looked at $(ls)"
    ;;
esac
