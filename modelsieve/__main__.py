from modelsieve.cli.main import app

app(prog_name="modelsieve")
