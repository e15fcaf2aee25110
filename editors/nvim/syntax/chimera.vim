" The chat. Unlike a Markdown parser, this looks at the visible lines only, hides no text,
" and lets nothing left open in one message run on into the next.
if exists('b:current_syntax')
  finish
endif

syntax match chimeraHeading /^#\{1,6} .*/
syntax match chimeraBullet /^\s*\%([-*+]\|\d\+\.\)\ze /
syntax match chimeraQuote /^>.*/
syntax match chimeraBold /\*\*[^*]\+\*\*/
syntax match chimeraItalic /\%(^\|\s\)\zs\*[^* ][^*]*\*/
syntax match chimeraCode /`[^`]\+`/
syntax match chimeraLink /\[[^][]\+\]([^() ]\+)/
syntax region chimeraBlock matchgroup=ChimeraMuted start=/^\s*\z(```\+\)[^`]*$/ end=/^\s*\z1\s*$/ end=/^\ze▌/

syntax match ChimeraUser /^▌ You$/
syntax match ChimeraAgent /^▌ Chimera$/
syntax match ChimeraMuted /^[┊∴·☑].*/
syntax match chimeraTool /^ *[●✓✗⊘] .*/ contains=chimeraRunning,chimeraDone,chimeraFailed,chimeraSize
syntax match chimeraRunning /^ *●/ contained
syntax match chimeraDone /^ *✓/ contained
syntax match chimeraFailed /^ *[✗⊘]/ contained
syntax match chimeraSize / (\d\+ lines\=)$/ contained
syntax match ChimeraWarning /^▲.*/
syntax match ChimeraError /^■.*/

syntax sync match chimeraSync grouphere NONE /^▌/
syntax sync maxlines=2000

highlight default link chimeraHeading Title
highlight default link chimeraBullet Special
highlight default link chimeraQuote Comment
highlight default link chimeraBold @markup.strong
highlight default link chimeraItalic @markup.italic
highlight default link chimeraCode String
highlight default link chimeraBlock String
highlight default link chimeraLink Underlined
highlight default link chimeraRunning DiagnosticInfo
highlight default link chimeraDone DiagnosticOk
highlight default link chimeraFailed DiagnosticError
highlight default link chimeraSize ChimeraMuted

let b:current_syntax = 'chimera'
