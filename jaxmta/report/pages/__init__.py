"""What each family's reports say. Importing a module registers its pages with `page.describe`."""
