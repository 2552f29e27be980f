"""The public functions. Each joins the layers below it, and each command calls one of them."""
