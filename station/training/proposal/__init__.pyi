from .proposed_recipe import ProposedRecipe as ProposedRecipe
