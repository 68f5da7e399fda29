package markup
