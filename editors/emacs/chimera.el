;;; chimera.el --- The Chimera coding agent through Eglot  -*- lexical-binding: t -*-

;; Package-Requires: ((emacs "30.1"))

;;; Commentary:

;; M-x chimera connects the current project.  Ask with M-x chimera-ask, and
;; answer the agent with M-x eglot-code-actions.

;;; Code:

(require 'eglot)

(defvar chimera-command '("chimera-lsp")
  "The server's program and its arguments.")

(defclass chimera-server (eglot-lsp-server) ()
  :documentation "A connection to Chimera.")

(defvar chimera--page-projects nil
  "Each folder of pages, with the project of the server that writes there.")

(defun chimera ()
  "Have Chimera manage this project's buffers.
Eglot runs one server for each buffer, so this takes the place of any other."
  (interactive)
  (when-let* ((running (eglot-current-server)))
    (eglot-shutdown running))
  (eglot '(prog-mode text-mode conf-mode diff-mode) (eglot--current-project)
         'chimera-server chimera-command '("code" "text" "conf" "diff")))

(defun chimera--server ()
  "Return this buffer's server, which must be Chimera."
  (let ((server (eglot-current-server)))
    (unless (and server (object-of-class-p server 'chimera-server))
      (user-error "Chimera does not manage this buffer: run M-x chimera in a source file"))
    server))

(defun chimera--execute (name &optional argument)
  "Run the server's command NAME, with ARGUMENT if given."
  (eglot-execute (chimera--server)
                 (list :command (concat "chimera." name)
                       :arguments (if argument (vector argument) []))))

(defun chimera-ask (prompt)
  "Send PROMPT to the agent, with this file and any region."
  (interactive "sChimera: ")
  (let ((file (list :uri (eglot-path-to-uri buffer-file-name)))
        (lines (when (use-region-p)
                 (list :start (list :line (1- (line-number-at-pos (region-beginning) t)))
                       :end (list :line (line-number-at-pos (1- (region-end)) t))))))
    (chimera--execute "run" `(:prompt ,prompt
                              :context ,(if (chimera--page-project default-directory)
                                            []
                                          (vector (append file (and lines `(:range ,lines)))))))))

(defun chimera-review (&optional changes)
  "Review this file or, with a prefix argument CHANGES, the uncommitted changes."
  (interactive "P")
  (chimera--execute "review" (unless changes (list :uri (eglot-path-to-uri buffer-file-name)))))

(defun chimera-show ()
  "Show the request that waits, or else the latest reply."
  (interactive)
  (chimera--execute "show"))

(defun chimera-cancel ()
  "Stop the running turn."
  (interactive)
  (chimera--execute "cancel"))

(defun chimera-undo ()
  "Take back the last turn's changes to files."
  (interactive)
  (chimera--execute "undo"))

;; Pages lie outside the project, where Eglot would leave them without code actions.
(defun chimera--page-project (folder)
  "Return the project whose pages are in FOLDER, if any."
  (cdr (assoc (expand-file-name folder) chimera--page-projects)))

(add-hook 'project-find-functions #'chimera--page-project)

(cl-defmethod eglot-handle-request
  ((server chimera-server) (_method (eql window/showDocument)) &key uri &allow-other-keys)
  "Show the page at URI in the one window for SERVER's pages, without selecting it."
  (let ((file (eglot-uri-to-path uri)))
    (setf (alist-get (file-name-directory file) chimera--page-projects nil nil #'equal)
          (eglot--project server))
    ;; Later, because visiting a file sends requests of its own.
    (run-with-timer 0 nil #'chimera--show-page file)
    '(:success t)))

(defun chimera--show-page (file)
  "Display FILE, and kill the untouched pages that the server has removed."
  (let ((enable-local-variables nil))
    (with-current-buffer (find-file-noselect file)
      (unless (derived-mode-p 'text-mode 'diff-mode)
        (text-mode))
      (visual-line-mode)
      (display-buffer-in-side-window (current-buffer) '((side . bottom) (window-height . 0.45)))))
  (dolist (buffer (buffer-list))
    (when-let* ((page (buffer-file-name buffer))
                ((chimera--page-project (file-name-directory page)))
                ((not (or (file-exists-p page) (buffer-modified-p buffer)))))
      (kill-buffer buffer))))

(provide 'chimera)
;;; chimera.el ends here
