" The chat. Unlike a Markdown parser, this looks at the visible lines only, hides only markup,
" and lets nothing left open in one message run on into the next.
if exists('b:current_syntax')
  finish
endif

syntax cluster chimeraInline contains=chimeraBold,chimeraItalic,chimeraCode,chimeraLink
syntax region chimeraHeading matchgroup=chimeraMark start=/^#\{1,6} / end=/$/ oneline concealends contains=@chimeraInline
syntax match chimeraBullet /\%(^\s*\)\@20<=[-*+]\ze / conceal cchar=•
syntax match chimeraNumber /^\s*\d\+\.\ze /
syntax match chimeraQuote /^>.*/ contains=chimeraQuoteMark,@chimeraInline
syntax match chimeraQuoteMark /^>/ contained conceal cchar=│
syntax match ChimeraMuted /^\s*[-|:][-|: ]\{2,}$/
syntax region chimeraItalic matchgroup=chimeraMark start=/\%(^\|[ (]\)\@1<=\*\ze[[:alpha:]][^*]\{,200}\S\*\%(\W\|$\)/ end=/\*/ oneline concealends
syntax region chimeraBold matchgroup=chimeraMark start=/\w\@1<!\*\*\ze[^* ]/ end=/\S\@1<=\*\*/ oneline concealends contains=chimeraCode
syntax region chimeraCode matchgroup=chimeraMark start=/\z(`\+\)/ end=/\z1/ oneline concealends
" A link's address stays in sight.
syntax region chimeraLink matchgroup=chimeraMark start=/\w\@1<!\[\ze[^][]\+\]([^() ]\+)/ end=/\]/ oneline concealends contains=chimeraCode nextgroup=chimeraAddress
syntax match chimeraAddress /([^() ]\+)/ contained
syntax region chimeraBlock matchgroup=chimeraFence start=/^\s*\z(```\+\|\~\~\~\+\)\ze[^`]*$/ end=/^\s*\z1\s*$/ end=/^\ze▌/ concealends
syntax match chimeraLanguage /\%(```\|\~\~\~\)\@3<=\w\+\s*$/ contained containedin=chimeraBlock.*

syntax match ChimeraUser /^▌ You$/
syntax match ChimeraAgent /^▌ Chimera$/
syntax match ChimeraMuted /^ *[┊∴☑↳»].*/
syntax match ChimeraMuted /^·.*/ contains=chimeraCode
syntax match chimeraTool /^ *[●✓✗⊘] .*/ contains=chimeraRunning,chimeraDone,chimeraFailed,@chimeraCounts
syntax match chimeraRunning /^ *●/ contained
syntax match chimeraDone /^ *✓/ contained
syntax match chimeraFailed /^ *[✗⊘]/ contained
syntax match chimeraChanges /^[◆◇] .*/ contains=@chimeraCounts,chimeraHint
syntax cluster chimeraCounts contains=chimeraAdded,chimeraRemoved
syntax match chimeraAdded / +\d\+\ze -\d/ contained
syntax match chimeraRemoved /\d\@1<= -\d\+/ contained
syntax match chimeraHint / · .*/ contained
syntax match ChimeraKey /^↻.*/
syntax match ChimeraWarning /^▲.*/ contains=chimeraCode
syntax match ChimeraError /^■.*/ contains=chimeraCode

syntax sync match chimeraSync grouphere NONE /^▌/
syntax sync maxlines=2000

highlight default link chimeraHeading Title
highlight default link chimeraNumber Special
highlight default link chimeraQuote Comment
highlight default link chimeraBold @markup.strong
highlight default link chimeraItalic @markup.italic
highlight default link chimeraCode String
highlight default link chimeraBlock String
highlight default link chimeraLink Underlined
highlight default link chimeraRunning DiagnosticInfo
highlight default link chimeraDone DiagnosticOk
highlight default link chimeraFailed DiagnosticError
highlight default link chimeraAdded Added
highlight default link chimeraRemoved Removed
highlight default link chimeraHint ChimeraMuted
highlight default link chimeraAddress ChimeraMuted
highlight default link chimeraLanguage ChimeraMuted
highlight default link chimeraFence ChimeraMuted
highlight default link chimeraMark ChimeraMuted

let b:current_syntax = 'chimera'
