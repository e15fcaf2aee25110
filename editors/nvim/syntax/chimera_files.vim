" The list of files above a diff.
if exists('b:current_syntax')
  finish
endif

syntax match Title /^▸ .\{-}\ze +\d\+ -\d/
syntax match Added / \zs+\d\+\ze -\d/
syntax match Removed /\%(\d \)\@2<=-\d\+/
syntax match ChimeraMuted /\%(-\d\+ \)\@<=(.*)/
syntax match ChimeraError /✗ .*/
syntax match ChimeraWarning /^▲.*/

let b:current_syntax = 'chimera_files'
